//! `key new`: a token, and the lines of the settings file that let it in.

use std::io::{self, Write};

use anyhow::Result;
use clap::{Args, Subcommand};
use sha2::{Digest, Sha256};

use super::common::Common;
use crate::config::keys::{Right, check_key_name};
use crate::config::projects::{DEFAULT_PROJECT, check_name};
use crate::support::secret;

#[derive(Subcommand)]
pub enum KeyCommand {
    /// Print a new token, once, and the lines with its hash for the settings file
    New(NewArgs),
}

#[derive(Args)]
pub struct NewArgs {
    /// What the log calls the key [default: the project's name and the start of the hash]
    #[arg(long)]
    name: Option<String>,
    /// Any of ingest, read and write
    #[arg(long, value_delimiter = ',', value_parser = Right::parse, default_value = "ingest,read,write")]
    rights: Vec<Right>,
}

pub fn run(common: &Common, KeyCommand::New(args): KeyCommand) -> Result<()> {
    let (project, token) = (
        common.project().unwrap_or(DEFAULT_PROJECT),
        secret::random(),
    );
    let hash = hex::encode(Sha256::digest(&token));
    let name = args
        .name
        .unwrap_or_else(|| format!("{project}-{}", &hash[..6]));
    check_name(project)?;
    check_key_name(&name)?;
    let rights = Vec::from_iter(args.rights.iter().map(|right| right.word()));
    // A JSON string is a TOML string too.
    let name = serde_json::to_string(&name)?;
    Ok(writeln!(
        io::stdout(),
        "The token, which is shown only now:\n\n{token}\n\n\
         Add these lines to the end of the server's settings file:\n\n\
         [[keys]]\nname = {name}\nproject = {project:?}\nrights = {rights:?}\ntoken_sha256 = {hash:?}"
    )?)
}
