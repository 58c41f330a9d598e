//! The schema as data: its tables at each version, and today's views.

use super::files::{MIGRATIONS, VIEWS};
use super::parse::{self, Change, Statement, Table, View};
use crate::clickhouse::error::Error;

pub struct Schema {
    /// The one at index 0 leads to version 1.
    migrations: Vec<Migration>,
    pub views: Vec<View>,
}

struct Migration {
    name: String,
    statements: Vec<Statement>,
}

/// The changes that take one table from one schema version to another.
pub struct Step {
    /// The table at the later version. A replica that joins must be created with the structure that
    /// the others have, so a table is never created at an earlier version.
    pub table: Table,
    pub is_new: bool,
    /// Listed for a new table too, since some servers may already have it at an earlier version.
    pub changes: Vec<Change>,
}

impl Schema {
    pub fn built_in() -> Result<Self, Error> {
        let mut schema = Self {
            migrations: Vec::new(),
            views: Vec::new(),
        };
        for (name, file) in MIGRATIONS {
            schema.add_migration(name, file)?;
        }
        for (name, file) in VIEWS {
            schema.views.extend(read(name, file, parse::view)?);
        }
        Ok(schema)
    }

    pub fn add_migration(&mut self, file_name: &str, file: &str) -> Result<(), Error> {
        let statements = read(file_name, file, parse::table_statement)?;
        let name = file_name.trim_start_matches(char::is_numeric);
        let name = name.replace('_', " ").trim().to_owned();
        self.migrations.push(Migration { name, statements });
        Ok(())
    }

    pub fn version(&self) -> u32 {
        self.migrations.len() as u32
    }

    /// The versions after `applied`, each with the name of its migration.
    pub fn names_after(&self, applied: u32) -> Vec<(u32, &str)> {
        let names = self.migrations.iter().map(|migration| &*migration.name);
        (1..).zip(names).skip(applied as usize).collect()
    }

    pub fn check_knows(&self, found: u32) -> Result<(), Error> {
        let known = self.version();
        if found <= known {
            return Ok(());
        }
        Err(Error::Unfit(format!(
            "the database has schema version {found}, but this spanhouse knows only up to \
             {known}: upgrade spanhouse"
        )))
    }

    /// One for each table that the migrations after `from`, up to `to`, make or change.
    pub fn steps(&self, from: u32, to: u32) -> Result<Vec<Step>, Error> {
        let mut steps: Vec<Step> = Vec::new();
        for (version, migration) in (1..=to).zip(&self.migrations) {
            let is_due = version > from;
            for statement in &migration.statements {
                match statement {
                    Statement::Create(table) => steps.push(Step {
                        table: table.clone(),
                        is_new: is_due,
                        changes: Vec::new(),
                    }),
                    Statement::Alter { table, changes } => {
                        let step = steps.iter_mut().find(|step| step.table.name == *table);
                        let unknown = || Error::Unfit(format!("no migration makes {table}"));
                        step.ok_or_else(unknown)?.alter(changes, is_due);
                    }
                }
            }
        }
        steps.retain(|step| step.is_new || !step.changes.is_empty());
        Ok(steps)
    }
}

impl Step {
    fn alter(&mut self, changes: &[Change], is_due: bool) {
        let table = &mut self.table;
        for change in changes {
            match change {
                Change::AddColumn(column) => table.elements.push(column.clone()),
                Change::AddIndex(index) => table.elements.push(format!("INDEX {index}")),
                Change::Set(setting) => {
                    table.settings.retain(|old| old.name != setting.name);
                    table.settings.push(setting.clone());
                }
            }
        }
        if is_due {
            self.changes.extend_from_slice(changes);
        }
    }
}

fn read<T>(name: &str, file: &str, parse: fn(&str) -> Option<T>) -> Result<Vec<T>, Error> {
    let read = |text: &String| {
        let start = text.lines().next().unwrap_or_default();
        let unread = || Error::Unfit(format!("{name}.sql is not laid out as it must be: {start}"));
        parse(text).ok_or_else(unread)
    };
    parse::statements(file).iter().map(read).collect()
}
