//! The shape of `src/`: imports go down the code map of docs/architecture.md, and never in a circle.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::{Path, PathBuf};

use proc_macro2::{TokenStream, TokenTree};
use syn::visit::{self, Visit};
use syn::{Item, UseTree};

/// A path such as `["state", "cache"]`. A module's starts at the crate's root.
type Segments = Vec<String>;

/// What one file declares and names.
#[derive(Default)]
struct Source {
    file: PathBuf,
    /// It only declares modules and re-exports, so it is no part of any circle.
    is_index: bool,
    /// The names that its `use` items bring in.
    aliases: BTreeMap<String, Segments>,
    globs: Vec<Segments>,
    /// Every path in it, as written outside inline modules.
    paths: Vec<Segments>,
    inline_depth: usize,
}

impl Source {
    /// Inline modules count as part of their file, so a `super` that leaves one means the file.
    fn note(&mut self, mut path: Segments) -> Segments {
        let supers = path.iter().take_while(|name| *name == "super").count();
        let within = supers.min(self.inline_depth);
        if within > 0 {
            path.splice(..within, ["self".to_owned()]);
        }
        self.paths.push(path.clone());
        path
    }

    fn note_use(&mut self, mut path: Segments, tree: &UseTree) {
        let (name, alias) = match tree {
            UseTree::Path(step) => {
                path.push(step.ident.to_string());
                return self.note_use(path, &step.tree);
            }
            UseTree::Group(group) => {
                return group
                    .items
                    .iter()
                    .for_each(|tree| self.note_use(path.clone(), tree));
            }
            UseTree::Glob(_) => {
                let path = self.note(path);
                return self.globs.push(path);
            }
            UseTree::Name(leaf) => (&leaf.ident, None),
            UseTree::Rename(leaf) => (&leaf.ident, Some(leaf.rename.to_string())),
        };
        if name != "self" {
            path.push(name.to_string());
        }
        let alias = alias.unwrap_or_else(|| path.last().unwrap().clone());
        let path = self.note(path);
        if self.inline_depth == 0 {
            self.aliases.insert(alias, path);
        }
    }
}

impl Visit<'_> for Source {
    fn visit_item_use(&mut self, item: &syn::ItemUse) {
        self.note_use(Vec::new(), &item.tree);
    }

    fn visit_item_mod(&mut self, item: &syn::ItemMod) {
        self.inline_depth += 1;
        visit::visit_item_mod(self, item);
        self.inline_depth -= 1;
    }

    /// `pub(super)` imports nothing.
    fn visit_visibility(&mut self, _: &syn::Visibility) {}

    fn visit_path(&mut self, path: &syn::Path) {
        if path.segments.len() > 1 && path.leading_colon.is_none() {
            self.note(
                path.segments
                    .iter()
                    .map(|it| it.ident.to_string())
                    .collect(),
            );
        }
        visit::visit_path(self, path);
    }

    /// The arguments of macros and attributes, which are not parsed.
    fn visit_token_stream(&mut self, tokens: &TokenStream) {
        let (mut path, mut colons) = (Segments::new(), 0);
        for token in tokens.clone().into_iter().map(Some).chain([None]) {
            match &token {
                Some(TokenTree::Punct(mark)) if mark.as_char() == ':' => {
                    colons += 1;
                    continue;
                }
                Some(TokenTree::Ident(_)) if colons == 2 => {}
                _ if path.len() > 1 => drop(self.note(std::mem::take(&mut path))),
                _ => path.clear(),
            }
            colons = 0;
            match token {
                Some(TokenTree::Ident(name)) => path.push(name.to_string()),
                Some(TokenTree::Group(group)) => self.visit_token_stream(&group.stream()),
                _ => {}
            }
        }
    }
}

#[derive(Default)]
struct Crate(BTreeMap<Segments, Source>);

impl Crate {
    fn read(src: &Path) -> Self {
        let mut all = Self::default();
        all.add(src, Vec::new(), src.join("lib.rs"));
        all
    }

    fn add(&mut self, src: &Path, module: Segments, file: PathBuf) {
        let syntax = syn::parse_file(&fs::read_to_string(&file).unwrap()).unwrap();
        let mut source = Source {
            file: file.strip_prefix(src).unwrap().to_owned(),
            is_index: true,
            ..Source::default()
        };
        source.visit_file(&syntax);
        for item in &syntax.items {
            match item {
                Item::Mod(child) if child.content.is_none() => {
                    let child = [&module[..], &[child.ident.to_string()]].concat();
                    let stem = src.join(child.join("/"));
                    let files = [stem.with_extension("rs"), stem.join("mod.rs")];
                    self.add(
                        src,
                        child,
                        files.into_iter().find(|it| it.exists()).unwrap(),
                    );
                }
                Item::Use(_) => {}
                _ => source.is_index = false,
            }
        }
        self.0.insert(module, source);
    }

    /// The module that defines what `path` names in `from`, through any re-exports. `None` for
    /// another crate's.
    fn resolve(&self, from: &Segments, path: &[String]) -> Option<Segments> {
        let mut at = from.clone();
        for (index, name) in path.iter().enumerate() {
            let child = [&at[..], std::slice::from_ref(name)].concat();
            let alias = self.0[&at].aliases.get(name);
            let is_last = index + 1 == path.len();
            match (name.as_str(), alias) {
                ("crate", _) => at.clear(),
                ("super", _) => drop(at.pop()),
                ("self", _) => {}
                _ if self.0.contains_key(&child) => at = child,
                (_, Some(target)) if target[0] != *name => {
                    let found = self.resolve(&at, target)?;
                    if is_last || found.last() != target.last() {
                        return Some(found);
                    }
                    at = found;
                }
                _ if index == 0 => return None,
                _ => break,
            }
        }
        Some(at)
    }

    /// The other modules that each one names.
    fn imports(&self) -> BTreeMap<&Segments, BTreeSet<Segments>> {
        let mut imports = BTreeMap::new();
        for (module, source) in &self.0 {
            let mut named = BTreeSet::from_iter(
                source
                    .paths
                    .iter()
                    .filter_map(|path| self.resolve(module, path)),
            );
            // A glob names all that its module re-exports.
            for glob in source
                .globs
                .iter()
                .filter_map(|path| self.resolve(module, path))
            {
                let targets = self.0[&glob]
                    .aliases
                    .values()
                    .filter(|_| self.0[&glob].is_index);
                named.extend(targets.filter_map(|path| self.resolve(&glob, path)));
            }
            named.remove(module);
            imports.insert(module, named);
        }
        imports
    }

    fn file(&self, module: &Segments) -> String {
        self.0[module].file.display().to_string()
    }

    /// Each group of files that all lead to each other, as the imports within it.
    fn circles(&self) -> BTreeSet<Vec<String>> {
        let imports = self.imports();
        let reached_from = |start: &Segments| {
            let (mut reached, mut open) = (BTreeSet::new(), vec![start.clone()]);
            while let Some(module) = open.pop() {
                let next = imports[&module].iter().filter(|it| !self.0[*it].is_index);
                open.extend(next.filter(|it| reached.insert(*it)).cloned());
            }
            reached
        };
        let reach = BTreeMap::from_iter(self.0.keys().map(|it| (it, reached_from(it))));
        let mut circles = BTreeSet::new();
        for (module, reached) in &reach {
            let group = Vec::from_iter(reached.iter().filter(|it| reach[**it].contains(module)));
            let mut edges = Vec::new();
            for from in &group {
                let within = imports[**from].iter().filter(|to| group.contains(&to));
                edges.extend(within.map(|to| format!("{} -> {}", self.file(from), self.file(to))));
            }
            circles.extend((!edges.is_empty()).then_some(edges));
        }
        circles
    }

    /// Also names the files that `map` gives no row, and the folders of `map` that do not exist.
    fn upward_imports(&self, map: &[Vec<Segments>]) -> Vec<String> {
        let row_of = |module: &Segments| {
            let rows = map.iter().enumerate();
            let folders = rows.flat_map(|(row, folders)| folders.iter().map(move |it| (row, it)));
            let holders = folders.filter(|(_, folder)| module.starts_with(folder));
            Some(holders.max_by_key(|(_, folder)| folder.len())?.0)
        };
        let missing = map.iter().flatten().filter(|it| !self.0.contains_key(*it));
        let mut faults =
            Vec::from_iter(missing.map(|it| format!("{} does not exist", it.join("/"))));
        for (module, named) in self.imports() {
            let Some(row) = row_of(module) else {
                if !module.is_empty() && !self.0[module].is_index {
                    faults.push(format!("{} is not on the map", self.file(module)));
                }
                continue;
            };
            let above = named
                .iter()
                .filter(|it| row_of(it).is_some_and(|other| other < row));
            faults.extend(above.map(|to| format!("{} -> {}", self.file(module), self.file(to))));
        }
        faults
    }
}

/// The folders in the first column of each row of the code map, from the top.
fn code_map(markdown: &str) -> Vec<Vec<Segments>> {
    let (_, section) = markdown.split_once("## Code map").unwrap();
    let lines = section.lines().take_while(|line| !line.starts_with('#'));
    let cells = lines.filter_map(|line| line.strip_prefix("| `")?.split('|').next());
    let segments = |folder: &str| folder.split('/').map(str::to_owned).collect();
    let folders = |cell: &str| {
        cell.trim()
            .split_terminator('`')
            .step_by(2)
            .map(segments)
            .collect()
    };
    cells.map(folders).collect()
}

fn this_crate() -> Crate {
    Crate::read(&Path::new(env!("CARGO_MANIFEST_DIR")).join("src"))
}

#[test]
fn imports_go_down_the_code_map() {
    let faults = this_crate().upward_imports(&code_map(include_str!("../../docs/architecture.md")));
    assert!(faults.is_empty(), "{faults:#?}");
}

#[test]
fn no_files_import_each_other_in_a_circle() {
    let circles = this_crate().circles();
    assert!(circles.is_empty(), "{circles:#?}");
}

#[test]
fn faults_are_found_through_re_exports_and_in_macros() {
    let dir = tempfile::tempdir().unwrap();
    fs::create_dir(dir.path().join("high")).unwrap();
    for (file, text) in [
        ("lib.rs", "mod high; mod low; mod stray;"),
        (
            "high/mod.rs",
            "mod a; mod b; mod c; pub use a::A; pub use c::C as Other;",
        ),
        (
            "high/a.rs",
            "use super::{b, Other}; pub struct A(b::B, Other);",
        ),
        (
            "high/b.rs",
            "pub struct B; mod tests { use super::super::A; }",
        ),
        (
            "high/c.rs",
            "pub(super) struct C; mod tests { use super::*; }",
        ),
        (
            "low.rs",
            "fn f() { println!(\"{}\", crate::high::Other::new()); }",
        ),
        ("stray.rs", "struct S;"),
    ] {
        fs::write(dir.path().join(file), text).unwrap();
    }
    let sample = Crate::read(dir.path());
    assert_eq!(
        Vec::from_iter(sample.circles()),
        [["high/a.rs -> high/b.rs", "high/b.rs -> high/a.rs"]]
    );
    assert_eq!(
        sample.upward_imports(&code_map(
            "## Code map\n| `high` | x |\n| `low`, `gone` | `y` |"
        )),
        [
            "gone does not exist",
            "low.rs -> high/c.rs",
            "stray.rs is not on the map"
        ]
    );
}
