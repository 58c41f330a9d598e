//! Landlock for the child. Any ClickHouse user can read files with `file()`, and beside the
//! engine's folder lie its passwords and the journal.

use std::env;
use std::path::{Path, PathBuf};

use anyhow::Result;
use landlock::{
    ABI, Access, AccessFs, CompatLevel, Compatible, Ruleset, RulesetAttr, RulesetCreated,
    RulesetCreatedAttr, RulesetError, path_beneath_rules,
};

/// Those that do not exist here are passed over.
const READABLE: &[&str] = &[
    // Libraries
    "/etc/ld.so.cache",
    "/lib",
    "/lib64",
    "/usr/lib",
    "/usr/lib64",
    "/nix/store",
    // Its cores and memory
    "/proc/cpuinfo",
    "/proc/loadavg",
    "/proc/meminfo",
    "/proc/pressure",
    "/proc/self",
    "/proc/stat",
    "/proc/sys/vm",
    "/proc/uptime",
    "/sys",
    // Time zones
    "/etc/localtime",
    "/usr/share/zoneinfo",
    // Name resolution, to reach other shards
    "/etc/host.conf",
    "/etc/hosts",
    "/etc/nsswitch.conf",
    "/etc/resolv.conf",
    "/etc/ssl/certs",
    // Randomness
    "/dev/random",
    "/dev/urandom",
];

/// The first version of Landlock forbids every move between folders, which ClickHouse needs.
fn ruleset() -> Result<RulesetCreated, RulesetError> {
    Ruleset::default()
        .set_compatibility(CompatLevel::HardRequirement)
        .handle_access(AccessFs::from_all(ABI::V2))?
        .set_compatibility(CompatLevel::BestEffort)
        .handle_access(AccessFs::from_all(ABI::V3))?
        .create()
}

pub fn is_possible() -> bool {
    ruleset().is_ok()
}

/// Confines this thread and those that it starts, if the kernel supports Landlock.
pub fn to_folder(dir: &Path, library: &Path) -> Result<()> {
    let Ok(ruleset) = ruleset() else {
        return Ok(());
    };
    let mut readable = Vec::from_iter(READABLE.iter().map(PathBuf::from));
    readable.push(library.to_owned());
    for variable in ["LD_LIBRARY_PATH", "TZDIR"] {
        readable.extend(env::split_paths(&env::var_os(variable).unwrap_or_default()));
    }
    let writable = [dir, Path::new("/dev/null")];
    ruleset
        .add_rules(path_beneath_rules(readable, AccessFs::from_read(ABI::V3)))?
        .add_rules(path_beneath_rules(writable, AccessFs::from_all(ABI::V3)))?
        .restrict_self()?;
    Ok(())
}
