//! Projects and their keys.

mod apart;
mod embedded;
mod keys;
mod limits;
mod retention;

use reqwest::header::{AUTHORIZATION, HeaderMap};

use crate::harness::{Server, Setup, eventually};

const SHOP: &str = "shop-3e1b7c90a4d2";
const BLOG: &str = "blog-8f25d6e0b1c7";

fn key(name: &str, project: &str, token: &str) -> String {
    format!(
        "[[keys]]\nname = {name:?}\nproject = {project:?}\n\
         rights = ['ingest', 'read', 'write']\ntoken = {token:?}\n"
    )
}

/// The start of a project's table. Tests share their ClickHouse, so each needs databases of its own.
fn project(setup: &Setup, name: &str) -> String {
    let Some(url) = &setup.clickhouse else {
        return format!("[projects.{name}]\n");
    };
    let mut own = url.clone();
    own.set_path(&format!("{}_{name}", url.path()));
    if setup.shards.is_empty() {
        crate::harness::detach_afterwards(own.clone());
    }
    format!("[projects.{name}]\ndatabase = {:?}\n", &own.path()[1..])
}

/// The projects `shop` and `blog`, each with a key.
fn two_projects(setup: &Setup) -> String {
    let projects = project(setup, "shop") + &project(setup, "blog");
    projects + &key("shop-ci", "shop", SHOP) + &key("blog-ci", "blog", BLOG)
}

impl Server {
    /// Makes the harness's own calls present this token.
    fn present(&mut self, token: &str) -> &Self {
        let bearer = format!("Bearer {token}").parse().unwrap();
        let builder = spanhouse::internal::http_client(&"http://127.0.0.1".parse().unwrap());
        let builder = builder.default_headers(HeaderMap::from_iter([(AUTHORIZATION, bearer)]));
        self.http = builder.build().unwrap();
        self
    }

    /// Rewrites the settings file, and waits until the log says `outcome` once more.
    async fn reconfigure(&self, toml: &str, outcome: &str) {
        let count = || self.process.log().matches(outcome).count();
        let before = count();
        self.setup.clone().config(toml);
        eventually(outcome, async || count() > before).await;
    }
}

const RELOADED: &str = "reloaded the settings";
