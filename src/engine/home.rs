//! The embedded ClickHouse's folder: its lock, its configuration and its users.

use std::fs;
use std::io;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};
use uuid::Uuid;

use crate::config::DEFAULT_DATABASE;
use crate::config::projects::DEFAULT_PROJECT;
use crate::config::settings::Settings;
use crate::support::files;

/// Its folder, within the data folder.
pub const DIR: &str = "clickhouse";

pub const ADMIN: &str = "admin";
const READER: &str = "reader";
/// The dictionaries' user. Its password is in their files, which any reader can read.
pub const TEXTS: &str = "texts";

const LOOPBACK: &str = "<networks><ip>127.0.0.1</ip></networks>";

/// The child holds this for as long as it lives.
pub const LOCK_FILE: &str = "spanhouse.lock";
pub const PORTS_FILE: &str = "ports";
pub const CONFIG_FILE: &str = "config.xml";

/// Longer than a child takes to notice that its parent is gone and to end.
const OLD_CHILD_PATIENCE: Duration = Duration::from_secs(60);

#[derive(Clone)]
pub struct Home {
    pub dir: PathBuf,
    pub passwords: Passwords,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Passwords {
    pub admin: String,
    reader: String,
}

impl Home {
    pub async fn prepare(data_dir: &Path, settings: &Settings) -> Result<Self> {
        let dir = data_dir.join(DIR);
        fs::create_dir_all(&dir).with_context(|| format!("cannot create {}", dir.display()))?;
        // After kill -9 the old child still has the folder and the ports for a moment.
        let lock = files::lock(&dir.join(LOCK_FILE), OLD_CHILD_PATIENCE).await?;
        lock.with_context(|| format!("an earlier ClickHouse still runs in {}", dir.display()))?;

        // Outside ClickHouse's folder, which its users can read.
        let path = data_dir.join("passwords.json");
        let passwords = load_passwords(&path);
        let passwords = passwords.with_context(|| format!("cannot use {}", path.display()))?;
        let home = Self { dir, passwords };
        let memory = settings.engine_memory.as_u64();
        let further_projects = settings.project_names().count() as u64 - 1;
        home.write(
            CONFIG_FILE,
            &config_xml(&home.dir, memory, further_projects),
        )?;
        home.write(
            "users.xml",
            &users_xml(&home.passwords, &home.readers_xml(settings), memory),
        )?;
        Ok(home)
    }

    fn readers_xml(&self, settings: &Settings) -> String {
        let (mut xml, mut of_texts) = (String::new(), String::new());
        for project in settings.project_names() {
            let Reader {
                user,
                password,
                database,
            } = self.reader(project, settings);
            let grant = format!("<query>GRANT SELECT, dictGet ON `{database}`.*</query>");
            xml += &reader_xml(&user, &password, &grant);
            of_texts += &format!("<query>GRANT SELECT ON `{database}`.text_rows</query>");
        }
        xml + &reader_xml(TEXTS, &self.password_for(TEXTS), &of_texts)
    }

    /// Derived, so that it need not be stored.
    pub fn password_for(&self, user: &str) -> String {
        let digest = Sha256::digest(format!("{} {user}", self.passwords.admin));
        hex::encode(&digest[..16])
    }

    fn write(&self, name: &str, text: &str) -> Result<()> {
        let path = self.dir.join(name);
        files::write_atomically(&path, text.as_bytes())
            .with_context(|| format!("cannot write {}", path.display()))
    }

    pub fn reader(&self, project: &str, settings: &Settings) -> Reader {
        if project == DEFAULT_PROJECT {
            return Reader {
                user: READER.to_owned(),
                password: self.passwords.reader.clone(),
                database: DEFAULT_DATABASE.to_owned(),
            };
        }
        let user = format!("{READER}_{project}");
        Reader {
            password: self.password_for(&user),
            user,
            database: settings.database_of(project),
        }
    }
}

/// A user who may only read one project's database. The settings' checks keep its names plain.
pub struct Reader {
    pub user: String,
    pub password: String,
    pub database: String,
}

fn reader_xml(user: &str, password: &str, grants: &str) -> String {
    let hash = hex::encode(Sha256::digest(password));
    format!(
        "    <{user}>
      <password_sha256_hex>{hash}</password_sha256_hex>{LOOPBACK}<profile>read_only</profile>
      <grants>{grants}</grants>
    </{user}>
"
    )
}

fn load_passwords(path: &Path) -> Result<Passwords> {
    match fs::read(path) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => {}
        other => return Ok(serde_json::from_slice(&other?)?),
    }
    let passwords = Passwords {
        admin: Uuid::new_v4().simple().to_string(),
        reader: Uuid::new_v4().simple().to_string(),
    };
    files::write_atomically(path, &serde_json::to_vec_pretty(&passwords)?)?;
    Ok(passwords)
}

fn config_xml(dir: &Path, memory: u64, further_projects: u64) -> String {
    /// What ClickHouse counts for an idle database with our tables. A tenth of it is ever touched.
    const RESERVED_BY_PROJECT: u64 = 56 << 20;
    let limit = memory + further_projects * RESERVED_BY_PROJECT;
    let log = dir.join("engine.log").display().to_string();
    let log = log.replace('&', "&amp;").replace('<', "&lt;");
    let log = log.replace('>', "&gt;");
    let cache = memory / 16;
    format!(
        "<!-- spanhouse writes this file anew at every start. -->
<clickhouse>
  <users_config>users.xml</users_config>
  <max_server_memory_usage>{limit}</max_server_memory_usage>
  <mark_cache_size>{cache}</mark_cache_size>
  <!-- Bounds the files that a start reads to fill it. -->
  <mark_cache_prewarm_ratio>0.1</mark_cache_prewarm_ratio>
  <index_mark_cache_size>{cache}</index_mark_cache_size>
  <merge_tree>
    <fsync_after_insert>1</fsync_after_insert>
    <fsync_part_directory>1</fsync_part_directory>
  </merge_tree>
  <logger><log>{log}</log><size>10M</size><count>2</count></logger>
</clickhouse>
"
    )
}

/// The user `default` cannot have a password. It is limited to one session, which the child's own
/// prompt holds, so nobody can log in as it over the network.
fn users_xml(passwords: &Passwords, readers: &str, memory: u64) -> String {
    let reader_memory = memory / 2;
    let admin = hex::encode(Sha256::digest(&passwords.admin));
    format!(
        "<!-- spanhouse writes this file anew at every start. -->
<clickhouse>
  <profiles>
    <default>
      <implicit_select>0</implicit_select>
      <!-- With it, attributes['key'] uses no index through a view. -->
      <optimize_functions_to_subcolumns>0</optimize_functions_to_subcolumns>
      <!-- With it, a bound of whole seconds on a DateTime64 can lose the rows of its last second. -->
      <use_statistics_for_part_pruning>0</use_statistics_for_part_pruning>
      <!-- Handing each read to a pool of threads costs small queries more than it saves. -->
      <local_filesystem_read_method>pread</local_filesystem_read_method>
    </default>
    <boot><max_sessions_for_user>1</max_sessions_for_user></boot>
    <read_only>
      <profile>default</profile>
      <readonly>2</readonly>
      <max_execution_time>60</max_execution_time>
      <!-- All of this user's queries together, so that inserts keep their room. -->
      <max_memory_usage_for_user>{reader_memory}</max_memory_usage_for_user>
    </read_only>
  </profiles>
  <users>
    <default>
      <password></password>{LOOPBACK}<profile>boot</profile>
      <grants><query>GRANT SYSTEM LISTEN ON *.*</query></grants>
    </default>
    <{ADMIN}>
      <password_sha256_hex>{admin}</password_sha256_hex>{LOOPBACK}<profile>default</profile>
    </{ADMIN}>
{readers}  </users>
</clickhouse>
"
    )
}
