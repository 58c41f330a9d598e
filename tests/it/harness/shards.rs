//! Two engines that know each other as the shards of the cluster `main`.

use std::fs;
use std::net::TcpListener;
use std::path::Path;

use serde_json::json;
use tokio::sync::OnceCell;
use url::Url;

use super::{Engine, Server, Setup, scratch_dir};

const PASSWORD: &str = "the-same-on-every-shard";

pub struct Shards(pub [Engine; 2]);

/// For a port that must be known before its process starts, or outlast it. It is below those that
/// the kernel hands out, so no connection takes it meanwhile.
pub fn spare_port() -> u16 {
    let mut ports = std::iter::repeat_with(|| fastrand::u16(15_000..32_000));
    let is_free = |port: &u16| TcpListener::bind(("127.0.0.1", *port)).is_ok();
    ports.find(is_free).unwrap()
}

impl Shards {
    /// Those that the tests share, each with a database of its own.
    pub async fn shared() -> &'static Self {
        static SHARED: OnceCell<Shards> = OnceCell::const_new();
        SHARED.get_or_init(|| Self::start(true)).await
    }

    /// Ones that the caller may stop.
    pub async fn own() -> Self {
        Self::start(false).await
    }

    async fn start(is_static: bool) -> Self {
        let native_ports = [spare_port(), spare_port()];
        let [first, second] = native_ports.map(async |native_port| {
            let dir = scratch_dir();
            let data_dir = dir.path().join("data");
            write_clusters(&data_dir, &native_ports);
            let passwords = json!({"admin": PASSWORD, "reader": PASSWORD});
            fs::write(data_dir.join("passwords.json"), passwords.to_string()).unwrap();
            match is_static {
                true => Engine::lasting(dir, [spare_port(), native_port]).await,
                false => Engine::stoppable(dir, [spare_port(), native_port]).await,
            }
        });
        Self(tokio::join!(first, second).into())
    }

    /// Starts both again, with only the first `count` in the cluster.
    pub async fn resize(&mut self, count: usize) {
        let native_ports = self.0.each_ref().map(Engine::native_port);
        for engine in &mut self.0 {
            write_clusters(&engine.data_dir(), &native_ports[..count]);
            engine.start_again().await;
        }
    }

    /// A database that does not exist yet, on each shard.
    pub fn new_database(&self) -> [Url; 2] {
        let first = self.0[0].new_database();
        let second = self.0[1].url(first.path());
        [first, second]
    }

    pub fn setup(&self) -> Setup {
        Setup::cluster(self.new_database().into())
    }
}

/// In `twins`, the same servers are the replicas of one shard. `uneven` adds a shard without any.
fn write_clusters(data_dir: &Path, native_ports: &[u16]) {
    let replicas = Vec::from_iter(native_ports.iter().map(|port| {
        format!(
            "<replica><host>127.0.0.1</host><port>{port}</port>\
             <user>admin</user><password>{PASSWORD}</password></replica>"
        )
    }));
    let (shards, twins) = (replicas.join("</shard><shard>"), replicas.concat());
    let first = &replicas[0];
    let clusters = format!(
        "<clickhouse><remote_servers>
           <main><shard>{shards}</shard></main>
           <twins><shard>{twins}</shard></twins>
           <uneven>
             <shard><internal_replication>true</internal_replication>{twins}</shard>
             <shard>{first}</shard>
           </uneven>
         </remote_servers></clickhouse>"
    );
    let dir = data_dir.join("clickhouse/config.d");
    fs::create_dir_all(&dir).unwrap();
    fs::write(dir.join("clusters.xml"), clusters).unwrap();
}

impl Setup {
    /// On the cluster `main`, given a URL for each of its servers. SQL goes to the first.
    pub fn cluster(shards: Vec<Url>) -> Self {
        let urls = Vec::from_iter(shards.iter().map(Url::as_str)).join(",");
        let mut setup = Self::external(shards[0].clone()).urls(format!("{urls}?cluster=main"));
        setup.shards = shards;
        setup
    }

    /// On a new database of the shared shards.
    pub async fn sharded() -> Self {
        Shards::shared().await.setup()
    }
}

impl Server {
    /// Runs `statement`, in which `{}` stands for the storage of `table`, wherever that is.
    /// Returns each server's answer.
    pub async fn on_storage(&self, table: &str, statement: &str) -> Vec<String> {
        if self.setup.shards.is_empty() {
            return vec![self.sql(&statement.replace("{}", table)).await];
        }
        let statement = statement.replace("{}", &format!("{table}_local"));
        let mut answers = Vec::new();
        for shard in &self.setup.shards {
            answers.push(Engine::sql(shard, &statement).await.unwrap());
        }
        answers
    }
}
