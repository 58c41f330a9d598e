//! The child process: loads libchdb and runs clickhouse-local, idle at an interactive prompt.

#![allow(unsafe_code)]

use std::ffi::{CString, c_char, c_int, c_void};
use std::fs::File;
use std::io::{self, Write};
use std::os::fd::AsFd;
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use nix::sys::signal::{self, SigSet, Signal};
use nix::{pty, unistd};

use super::home::{CONFIG_FILE, LOCK_FILE, PORTS_FILE};

/// The hidden subcommand that runs [`run`].
pub const COMMAND: &str = "engine-child";
/// Inserts are synced before they are answered, so a forced end loses nothing.
pub const EXIT_PATIENCE: Duration = Duration::from_secs(8);

type QueryCmdline = unsafe extern "C" fn(argc: c_int, argv: *mut *mut c_char) -> *mut c_void;

/// Returns when asked to stop. Call it before any thread exists, since they inherit its signal mask.
pub fn run(library: &Path, dir: &Path, http_port: u16, native_port: u16) -> Result<()> {
    // SYSTEM SHUTDOWN signals the whole process group, and Ctrl-C is for the parent to handle.
    unistd::setsid().context("cannot leave the parent's process group")?;
    #[cfg(target_os = "linux")]
    nix::sys::prctl::set_name(c"spanhouse-sql")?;
    let signals = SigSet::from_iter([Signal::SIGTERM, Signal::SIGINT, Signal::SIGHUP]);
    signals.thread_block()?;

    let lock = File::create(dir.join(LOCK_FILE))?;
    lock.try_lock()
        .context("another ClickHouse has the folder")?;

    // With anything but a terminal as its input, one broken client connection aborts ClickHouse.
    let mut lifeline = File::from(io::stdin().as_fd().try_clone_to_owned()?);
    let terminal = pty::openpty(None, None).context("cannot open a pseudo-terminal")?;
    unistd::dup2_stdin(&terminal.slave)?;
    // After the terminal is open, so that other terminals stay out of reach.
    #[cfg(target_os = "linux")]
    super::confine::to_folder(dir, library).context("cannot confine ClickHouse")?;
    let prompt = Arc::new(Prompt {
        keyboard: File::from(terminal.master),
        leaving: AtomicBool::new(false),
    });
    let (screen, on_signal, on_orphaned) = (prompt.clone(), prompt.clone(), prompt.clone());
    thread::spawn(move || io::copy(&mut &screen.keyboard, &mut io::sink()));
    thread::spawn(move || {
        signals.wait().ok();
        on_signal.leave();
    });
    thread::spawn(move || {
        io::copy(&mut lifeline, &mut io::sink()).ok();
        on_orphaned.leave();
    });

    call_clickhouse(library, arguments(dir, http_port, native_port))?;
    let asked = prompt.leaving.load(Ordering::SeqCst);
    ensure!(
        asked,
        "ClickHouse stopped; see engine.log in {}",
        dir.display()
    );
    // Keep the lock until the process exits, since it holds the folder and the ports until then.
    std::mem::forget(lock);
    Ok(())
}

struct Prompt {
    keyboard: File,
    leaving: AtomicBool,
}

impl Prompt {
    fn leave(self: Arc<Self>) {
        self.leaving.store(true, Ordering::SeqCst);
        // Input before the prompt appears is lost, so keep sending `exit`.
        thread::spawn(move || {
            while (&self.keyboard).write_all(b"exit\n").is_ok() {
                thread::sleep(Duration::from_millis(50));
            }
        });
        thread::sleep(EXIT_PATIENCE);
        signal::kill(unistd::getpid(), Signal::SIGKILL).ok();
    }
}

fn arguments(dir: &Path, http_port: u16, native_port: u16) -> Vec<String> {
    let dir = dir.display();
    // The file's name is relative to the working directory, which keeps the path out of SQL.
    let query = format!(
        "SYSTEM START LISTEN HTTP; SYSTEM START LISTEN TCP; \
         SELECT getServerPort('http_port'), getServerPort('tcp_port') \
         INTO OUTFILE '{PORTS_FILE}' TRUNCATE FORMAT TSV"
    );
    vec![
        "clickhouse".into(),
        format!("--path={dir}"),
        format!("--config-file={dir}/{CONFIG_FILE}"),
        format!("--history_file={dir}/history"),
        "--log-level=error".into(),
        "--interactive".into(),
        "--disable_suggestion".into(),
        "--listen_host=127.0.0.1".into(),
        format!("--http_port={http_port}"),
        format!("--tcp_port={native_port}"),
        format!("--query={query}"),
    ]
}

fn call_clickhouse(library: &Path, arguments: Vec<String>) -> Result<()> {
    let arguments: Result<Vec<_>, _> = arguments.into_iter().map(CString::new).collect();
    let mut argv: Vec<*mut c_char> = arguments?.into_iter().map(CString::into_raw).collect();
    let argc = argv.len() as c_int;
    argv.push(std::ptr::null_mut());

    let unusable = || format!("{} is not a usable libchdb", library.display());
    // SAFETY: loading runs the library's initialisers. It is the pinned libchdb or one that the
    // user named, and this process does nothing else.
    let library = unsafe { libloading::Library::new(library) }.with_context(unusable)?;
    // Never unloaded: its threads outlive the call.
    let library = Box::leak(Box::new(library));
    // SAFETY: the type is that of the declaration in chdb.h.
    let entry = unsafe { library.get::<QueryCmdline>(b"chdb_query_cmdline\0") };
    let entry = entry.with_context(unusable)?;
    // SAFETY: `argv` holds `argc` writable C strings, which are never freed, and a null.
    unsafe { entry(argc, argv.as_mut_ptr()) };
    Ok(())
}
