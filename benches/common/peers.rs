//! The programs that spanhouse is measured beside, each from its registry by name.

use std::path::{Path, PathBuf};
use std::process::Command;

pub const ROTEL_VERSION: &str = "0.0.1a15";

fn kept(name: &str) -> PathBuf {
    Path::new(env!("CARGO_TARGET_TMPDIR")).join(name)
}

fn run(command: &mut Command) {
    let status = command.status();
    let status = status.unwrap_or_else(|error| panic!("cannot run {command:?}: {error}"));
    assert!(status.success(), "{command:?} failed");
}

/// The OpenTelemetry Collector of `benches/collector`. Needs Go.
pub fn collector_binary() -> PathBuf {
    let (source, binary) = ("benches/collector", kept("collector"));
    let mut build = Command::new("go");
    build.current_dir(Path::new(env!("CARGO_MANIFEST_DIR")).join(source));
    run(build.args(["build", "-buildvcs=false", "-o"]).arg(&binary));
    binary
}

/// The binary in the wheel of Rotel's makers. Needs pip.
pub fn rotel_binary() -> PathBuf {
    let dir = kept(&format!("rotel-{ROTEL_VERSION}"));
    let binary = dir.join("rotel/rotel-agent");
    if !binary.exists() {
        let mut install = Command::new("python3");
        install.args(["-m", "pip", "install", "--quiet", "--no-deps", "--target"]);
        run(install.arg(dir).arg(format!("rotel=={ROTEL_VERSION}")));
    }
    binary
}
