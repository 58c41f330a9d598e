//! Reads the statements of `schema/` into what they say about tables and views.
//!
//! They are ClickHouse's SQL in a fixed layout: a clause begins a line, and a column, an index or
//! a change has an indented line of its own. `SHARD BY` is the one clause of ours.

/// A table as it is defined for a single server of the newest version.
#[derive(Clone)]
pub struct Table {
    pub name: String,
    /// The definitions of its columns and indexes.
    pub elements: Vec<String>,
    pub engine: String,
    pub engine_arguments: Option<String>,
    /// `PARTITION BY`, `ORDER BY` and the like, as written.
    pub keys: Vec<String>,
    pub shard_key: ShardKey,
    pub settings: Vec<Setting>,
    /// With its quotes.
    pub comment: String,
}

#[derive(Clone)]
pub struct ShardKey {
    pub column: String,
    /// Whether new rows also go to shards that are added later. `FINAL` works within a shard, so
    /// this is only for rows that get no new version once they are a few minutes old.
    pub over_all_shards: bool,
}

#[derive(Clone)]
pub struct Setting {
    pub name: String,
    pub value: String,
}

/// One command of an `ALTER TABLE`. Each is safe to repeat.
#[derive(Clone)]
pub enum Change {
    AddColumn(String),
    AddIndex(String),
    Set(Setting),
}

pub enum Statement {
    Create(Table),
    Alter { table: String, changes: Vec<Change> },
}

pub struct View {
    pub name: String,
    /// With their brackets, or empty.
    pub columns: String,
    pub select: String,
    pub settings: Vec<Setting>,
    pub comment: String,
}

/// The statements of a file, without its comments.
pub fn statements(file: &str) -> Vec<String> {
    let lines = file.lines().filter(|line| !line.trim().starts_with("--"));
    let text = String::from_iter(lines.flat_map(|line| [line, "\n"]));
    let statements = text.split(";\n").map(str::trim);
    let statements = statements.filter(|statement| !statement.is_empty());
    statements.map(str::to_owned).collect()
}

pub fn table_statement(text: &str) -> Option<Statement> {
    let (first, rest) = text.split_once('\n')?;
    if let Some(name) = first.strip_prefix("CREATE TABLE IF NOT EXISTS ") {
        return table(name, rest).map(Statement::Create);
    }
    Some(Statement::Alter {
        table: first.strip_prefix("ALTER TABLE ")?.to_owned(),
        changes: items(rest).map(change).collect::<Option<_>>()?,
    })
}

fn table(name: &str, body: &str) -> Option<Table> {
    let (elements, rest) = body.strip_prefix("(\n")?.split_once("\n)\nENGINE = ")?;
    let (engine, rest) = rest.split_once('\n')?;
    let (engine, arguments) = match engine.split_once('(') {
        Some((engine, arguments)) => (engine, Some(arguments.strip_suffix(')')?)),
        None => (engine, None),
    };
    let (rest, settings, comment) = settings_and_comment(rest)?;
    let (keys, shard_by) = rest.split_once("\nSHARD BY ")?;
    let spreading = shard_by.strip_suffix(" OVER ALL SHARDS");
    Some(Table {
        name: name.to_owned(),
        elements: items(elements).map(str::to_owned).collect(),
        engine: engine.to_owned(),
        engine_arguments: arguments.map(str::to_owned),
        keys: keys.lines().map(str::to_owned).collect(),
        shard_key: ShardKey {
            column: spreading.unwrap_or(shard_by).to_owned(),
            over_all_shards: spreading.is_some(),
        },
        settings,
        comment,
    })
}

fn change(text: &str) -> Option<Change> {
    if let Some(column) = text.strip_prefix("ADD COLUMN IF NOT EXISTS ") {
        return Some(Change::AddColumn(column.to_owned()));
    }
    if let Some(index) = text.strip_prefix("ADD INDEX IF NOT EXISTS ") {
        return Some(Change::AddIndex(index.to_owned()));
    }
    setting(text.strip_prefix("MODIFY SETTING ")?).map(Change::Set)
}

pub fn view(text: &str) -> Option<View> {
    let (head, rest) = text
        .strip_prefix("CREATE OR REPLACE VIEW ")?
        .split_once("\nAS ")?;
    let (name, columns) = head.split_once('\n').unwrap_or((head, ""));
    let (select, settings, comment) = settings_and_comment(rest)?;
    Some(View {
        name: name.to_owned(),
        columns: columns.to_owned(),
        select: select.to_owned(),
        settings,
        comment,
    })
}

/// Splits off the trailing `SETTINGS` and `COMMENT` clauses. Only the comment is required.
fn settings_and_comment(text: &str) -> Option<(&str, Vec<Setting>, String)> {
    let (rest, comment) = text.rsplit_once("\nCOMMENT ")?;
    let Some((rest, settings)) = rest.split_once("\nSETTINGS ") else {
        return Some((rest, Vec::new(), comment.to_owned()));
    };
    let settings = settings.split(',').map(setting).collect::<Option<_>>()?;
    Some((rest, settings, comment.to_owned()))
}

fn setting(text: &str) -> Option<Setting> {
    let (name, value) = text.trim().split_once(" = ")?;
    Some(Setting {
        name: name.to_owned(),
        value: value.to_owned(),
    })
}

fn items(lines: &str) -> impl Iterator<Item = &str> {
    lines.lines().map(|line| line.trim().trim_end_matches(','))
}
