//! Shows how a build is going: one moving line on a terminal, and plain lines in a log.

use indicatif::{ProgressBar, ProgressStyle};
use std::time::Duration;

/// The progress line, which is cleared when this is dropped.
pub struct Spinner(ProgressBar);

impl Spinner {
    pub fn new() -> Self {
        let style = ProgressStyle::with_template("{spinner} {elapsed} {wide_msg}")
            .expect("a valid template");
        Self(ProgressBar::new_spinner().with_style(style))
    }
}

impl henson_build::Progress for Spinner {
    fn begin(&self, what: &str) {
        if self.0.is_hidden() {
            if self.0.message() != what {
                eprintln!("  {what}");
            }
            self.tick(what);
        } else {
            self.0.enable_steady_tick(Duration::from_millis(100));
            self.tick(what);
        }
    }

    fn tick(&self, what: &str) {
        self.0.set_message(what.to_owned());
    }

    fn show(&self, output: &str) {
        self.0.suspend(|| eprint!("{output}"));
    }
}

impl Drop for Spinner {
    fn drop(&mut self) {
        self.0.finish_and_clear();
    }
}
