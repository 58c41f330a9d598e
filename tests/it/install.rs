//! What an installation relies on: the version, completions, JSON logs and the files of `deploy`.

use std::process::Command;

use serde_json::Value;

use crate::harness::{Setup, command, run, scratch_dir};

async fn printed(command: Command) -> String {
    let output = run(command).await;
    assert!(output.status.success(), "{output:?}");
    String::from_utf8(output.stdout).unwrap()
}

async fn spanhouse(args: &[&str]) -> String {
    let dir = scratch_dir();
    let mut spanhouse = command(dir.path());
    spanhouse.args(args);
    printed(spanhouse).await
}

#[tokio::test]
async fn it_tells_its_version_and_bash_completes_its_commands() {
    let version = format!("spanhouse {}\n", env!("CARGO_PKG_VERSION"));
    assert_eq!(spanhouse(&["--version"]).await, version);

    let script = spanhouse(&["completions", "bash"]).await;
    for (typed, offered) in [
        ("en", "engine\n"),
        ("serve --api", "--api-addr\n"),
        ("search --data", "--data-dir\n"),
    ] {
        let ask = format!(
            r#"COMP_WORDS=(spanhouse {typed}); COMP_CWORD=$((${{#COMP_WORDS[@]}} - 1))
            _spanhouse spanhouse "${{COMP_WORDS[-1]}}" "${{COMP_WORDS[-2]}}"; echo "${{COMPREPLY[@]}}""#
        );
        let file = scratch_dir();
        let file = file.path().join("ask.bash");
        std::fs::write(&file, format!("{script}\n{ask}")).unwrap();
        let mut bash = Command::new("bash");
        bash.arg(file);
        assert_eq!(printed(bash).await, offered);
    }
    for shell in ["zsh", "fish"] {
        assert!(
            spanhouse(&["completions", shell])
                .await
                .contains("api-addr")
        );
    }
}

#[tokio::test]
async fn with_json_logs_every_line_is_an_object() {
    let setup = Setup::shared().await.config("log_format = 'json'");
    let mut server = setup.env("SPANHOUSE_PORT", "1").start().await;
    let lines = |log: String| -> Vec<Value> {
        let parsed = log
            .lines()
            .map(|line| serde_json::from_str(line).expect(line));
        parsed.collect()
    };
    assert!(server.process.terminate().await.success());
    let log = lines(server.process.log());
    assert_eq!(log[0]["level"], "WARN");
    assert!(log.iter().all(|line| line["timestamp"].is_string()));
    let ready = log
        .iter()
        .find(|line| line["message"] == "spanhouse is ready");
    assert_eq!(ready.unwrap()["api"], server.endpoint("api"));

    let failed = server.setup.set("api_addr", "0.0.0.0:0").try_start().await;
    let last = lines(failed.err().unwrap()).pop().unwrap();
    assert_eq!(last["level"], "ERROR");
}

#[test]
fn the_files_of_deploy_name_only_settings_that_exist() {
    let settings = include_str!("../../config/spanhouse.toml");
    let files = [
        include_str!("../../deploy/spanhouse.service"),
        include_str!("../../deploy/Dockerfile"),
        include_str!("../../deploy/compose.yaml"),
    ];
    for file in files {
        let variables = Vec::from_iter(file.split("SPANHOUSE_").skip(1));
        assert!(!variables.is_empty());
        for rest in variables {
            let mut words = rest.split(|c: char| !c.is_ascii_uppercase() && c != '_');
            let name = words.next().unwrap().to_lowercase();
            let is_shown = |start| settings.contains(&format!("\n{start}{name} = "));
            assert!(is_shown("") || is_shown("# "), "{name}");
        }
    }
}
