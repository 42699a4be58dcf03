//! Progress bars, which are shown only on a terminal.

use std::sync::LazyLock;
use std::time::Duration;

use indicatif::{MultiProgress, ProgressBar, ProgressStyle};

use super::terminal;
use crate::source::files::Progress;

/// The bar goes when it is dropped.
pub fn bar(template: &str) -> ProgressBar {
    let style = ProgressStyle::with_template(template).unwrap_or_else(|_| ProgressStyle::default_spinner());
    static BARS: LazyLock<MultiProgress> = LazyLock::new(MultiProgress::new);
    let bar = BARS.add(ProgressBar::no_length().with_style(style));
    bar.enable_steady_tick(Duration::from_millis(100));
    bar
}

/// Runs a long job on a store, with a bar for each of its steps.
pub fn on_store<T>(job: impl FnOnce(crate::store::Progress<'_>) -> T) -> T {
    let shown = std::cell::OnceCell::new();
    job(&|step, done, total| {
        let bar = shown.get_or_init(|| bar("{spinner} {msg} {bar:40} {percent}% {elapsed}"));
        if bar.length() != Some(total) || done < bar.position() {
            bar.set_length(total);
            bar.set_message(step.to_owned());
        }
        bar.set_position(done);
    })
}

/// Runs a job that may render, with its progress on a terminal.
pub fn rendering<T>(job: impl FnOnce(Progress<'_>) -> T) -> T {
    let shown = std::sync::OnceLock::new();
    job(&|done, next| {
        let bar = shown.get_or_init(|| bar("{spinner} rendering: {wide_msg}"));
        bar.set_message(format!("{done} done, now {}", terminal::plain(next)));
    })
}
