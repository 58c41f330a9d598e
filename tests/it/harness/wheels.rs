//! Other versions of ClickHouse than the embedded one, from their makers' Python wheels.

use std::io::{BufRead, BufReader};
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};
use std::sync::OnceLock;

use url::Url;

use super::{Setup, scratch_dir};

const FRONT: &str = include_str!("clickhouse_front.py");

pub struct Wheel {
    /// What ClickHouse's `version()` begins with.
    pub version: &'static str,
    requirement: &'static str,
    shared: OnceLock<Front>,
}

pub static TOO_OLD: Wheel = Wheel::new("24.8", "chdb==3.3.0");
pub static LTS_25_8: Wheel = Wheel::new("25.8", "chdb==4.0.2");
pub static LTS_26_3: Wheel = Wheel::new("26.3", "chdb-core==26.3.0");
pub static NEWEST: Wheel = Wheel::new("26.11", "chdb-core==26.11.1");

/// A module with one test for each supported version, which gives `check` a new database there.
#[macro_export]
macro_rules! on_other_versions {
    ($module:ident, $check:expr) => {
        mod $module {
            use super::*;
            $crate::on_other_versions!(@test on_25_8, LTS_25_8, $check);
            $crate::on_other_versions!(@test on_26_3, LTS_26_3, $check);
            $crate::on_other_versions!(@test on_the_newest, NEWEST, $check);
        }
    };
    (@test $name:ident, $wheel:ident, $check:expr) => {
        #[tokio::test]
        async fn $name() {
            ($check)($crate::harness::wheels::$wheel.setup()).await;
        }
    };
}

/// It ends, and removes its data, when its input closes.
pub struct Front {
    _child: Child,
    port: u16,
}

impl Wheel {
    const fn new(version: &'static str, requirement: &'static str) -> Self {
        Self {
            version,
            requirement,
            shared: OnceLock::new(),
        }
    }

    /// On a new database of the one engine of this version that the tests share.
    pub fn setup(&self) -> Setup {
        let front = self.shared.get_or_init(|| self.start(0));
        // Other tests can keep this engine busy for longer than a read waits by default.
        Setup::external(new_database(front.port))
            .set("store_wait_timeout", "2min")
            .set("query_timeout", "2min")
    }

    pub fn start(&self, port: u16) -> Front {
        let mut python = Command::new("python3");
        python.args(["-c", FRONT]).arg(self.install());
        python.arg(scratch_dir().keep()).arg(port.to_string());
        let piped = python.stdin(Stdio::piped()).stdout(Stdio::piped());
        let mut child = piped.spawn().expect("python3, which tests/run installs");
        let mut lines = BufReader::new(child.stdout.take().unwrap()).lines();
        let port = lines.next().expect("the engine to start").unwrap();
        Front {
            _child: child,
            port: port.parse().unwrap(),
        }
    }

    fn install(&self) -> PathBuf {
        let cache = directories::BaseDirs::new().unwrap();
        let wheels = cache.cache_dir().join("spanhouse-tests/wheels");
        let installed = wheels.join(self.requirement);
        if installed.exists() {
            return installed;
        }
        std::fs::create_dir_all(&wheels).unwrap();
        let draft = tempfile::TempDir::new_in(&wheels).unwrap();
        let mut pip = Command::new("python3");
        pip.args(["-m", "pip", "install", "--no-deps", "--no-compile"]);
        pip.args(["--no-cache-dir", self.requirement, "--target"]);
        let output = pip.arg(draft.path()).output().unwrap();
        assert!(output.status.success(), "{output:?}");
        // Fails if another test was first, whose copy is as good.
        std::fs::rename(draft.path(), &installed).ok();
        installed
    }
}

pub fn new_database(port: u16) -> Url {
    let name = uuid::Uuid::new_v4().simple();
    let url = format!("http://127.0.0.1:{port}/test_{name}");
    url.parse().unwrap()
}
