//! Progress on standard error: a bar on a terminal, and one plain line in a log.

use std::time::Duration;

use indicatif::{ProgressBar, ProgressStyle};

pub fn spinner(message: String) -> ProgressBar {
    show(
        ProgressBar::new_spinner(),
        "{spinner} {msg} ({elapsed})",
        message,
    )
}

pub fn bytes(message: String, total: Option<u64>) -> ProgressBar {
    match total {
        Some(total) => {
            let template = "{msg} [{bar:30}] {bytes} of {total_bytes}, {eta} left";
            show(ProgressBar::new(total), template, message)
        }
        None => show(
            ProgressBar::new_spinner(),
            "{spinner} {msg} {bytes}",
            message,
        ),
    }
}

/// The caller sets its length.
pub fn items(message: String, unit: &str) -> ProgressBar {
    let template =
        format!("{{msg}} [{{bar:30}}] {{human_pos}} of {{human_len}} {unit}, {{eta}} left");
    show(ProgressBar::new(0), &template, message)
}

fn show(bar: ProgressBar, template: &str, message: String) -> ProgressBar {
    if bar.is_hidden() {
        eprintln!("{message}");
        return bar;
    }
    if let Ok(style) = ProgressStyle::with_template(template) {
        bar.set_style(style.progress_chars("=> "));
    }
    bar.enable_steady_tick(Duration::from_millis(100));
    bar.with_message(message)
}
