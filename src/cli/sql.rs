//! `sql`: a query of the user's, straight to ClickHouse.

use std::io::{self, IsTerminal, Read, Write};

use anyhow::{Context, Result};
use clap::Args;
use reqwest::Method;

use super::client::{Client, ServerArgs};
use super::common::Common;
use super::terminal;
use crate::clickhouse;
use crate::config::Address;
use crate::config::projects::{DEFAULT_PROJECT, project_dir};
use crate::config::settings::Settings;
use crate::server::endpoints::Endpoints;

#[derive(Args)]
pub struct SqlArgs {
    /// The query, or - to read it from standard input
    query: String,
    /// One JSON object for each row
    #[arg(long, conflicts_with = "format")]
    json: bool,
    /// Any of ClickHouse's output formats, such as CSVWithNames
    /// [default: a table on a terminal, and otherwise tab-separated]
    #[arg(long)]
    format: Option<String>,
    /// The ClickHouse to ask [default: that of the server in the data folder]
    #[arg(long, value_name = "URL")]
    clickhouse_url: Option<String>,
}

pub async fn run(common: &Common, args: SqlArgs) -> Result<()> {
    let settings = common.settings(vec![("clickhouse_url", args.clickhouse_url)])?;
    let mut sql = args.query;
    if sql == "-" {
        sql.clear();
        io::stdin()
            .read_to_string(&mut sql)
            .context("cannot read the query")?;
    }
    let on_terminal = io::stdout().is_terminal();
    let format = match &args.format {
        Some(format) => format,
        None if args.json => "JSONEachRow",
        None if on_terminal => "PrettyCompactNoEscapes",
        None => "TabSeparated",
    };
    let mut query = clickhouse::plain_client(&address(common, &settings).await?).query_raw(&sql);
    if args.json {
        query = query.with_setting("output_format_json_quote_64bit_integers", "1");
    }
    let mut answer = query.fetch_bytes(format).map_err(clickhouse::Error::from)?;
    let (mut out, mut unprinted) = (io::stdout(), Vec::new());
    while let Some(chunk) = answer.next().await.map_err(clickhouse::Error::from)? {
        if !on_terminal {
            out.write_all(&chunk)?;
            continue;
        }
        // By whole lines, so that no character is cut in two.
        unprinted.extend_from_slice(&chunk);
        let end = memchr::memrchr(b'\n', &unprinted).map_or(0, |at| at + 1);
        print_safely(&Vec::from_iter(unprinted.drain(..end)))?;
    }
    print_safely(&unprinted)?;
    Ok(out.flush()?)
}

fn print_safely(text: &[u8]) -> io::Result<()> {
    let text = terminal::printable_lines(&String::from_utf8_lossy(text));
    io::stdout().write_all(text.as_bytes())
}

async fn address(common: &Common, settings: &Settings) -> Result<Address> {
    let project = common.project().filter(|name| *name != DEFAULT_PROJECT);
    if let Some(location) = &settings.clickhouse_url {
        let database = settings.database_of(project.unwrap_or(DEFAULT_PROJECT));
        return Ok(clickhouse::first_to_answer(&location.with_database(&database)).await);
    }
    let mut endpoints = Endpoints::read(&settings.data_dir()?).context(
        "no server is running in the data folder: start `spanhouse serve`, or name a ClickHouse \
         with --clickhouse-url",
    )?;
    let default = endpoints.clickhouse;
    let default = default
        .context("this server uses an external ClickHouse: name it with --clickhouse-url")?;
    let Some(project) = project else {
        return default.into_address();
    };
    let reader = endpoints.projects.remove(project);
    let reader = reader.with_context(|| format!("the server had no project {project} when it started, and makes its SQL readers only then"))?;
    if !settings.data_dir()?.join(project_dir(project)).exists() {
        // Its first request makes its database.
        let client = Client::connect(common, ServerArgs::default())?;
        let first = client.send(client.request(Method::GET, "/projects")).await;
        first.with_context(|| {
            format!("the project {project} has had no request yet, so it has no database")
        })?;
    }
    reader.into_address()
}
