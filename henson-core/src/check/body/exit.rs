//! `break`, which sets a flag that guards the rest of its loop.

use super::builder::BodyBuilder;
use crate::builtins::Builtin;
use crate::diagnostic::{Diagnostic, Span};
use crate::plan::{Expr, StatementKind};

impl BodyBuilder<'_> {
    /// Emits a `break`. It is refused where later work may have begun beside it.
    pub fn leave_loop(&mut self, span: Span) -> Option<()> {
        let level = self.frames.level();
        let frame = self.frames.innermost();
        let (message, help) = if level == 0 {
            ("`break` leaves a `while` or a `for`, and this is in none", None)
        } else if frame.fan.is_some() {
            let help = "write `for`, whose items run in order";
            ("`break` cannot leave a `fan`, whose later items may have run already", Some(help))
        } else if frame.pipe.is_some() {
            let help = "write `for` or `while`; or end the pipe through its condition, or with `stop` of its puppet";
            ("`break` cannot leave a `pipe`, whose later items may have begun already", Some(help))
        } else if frame.parallels > 0 {
            let help = "set a variable in this node, and test it after the `parallel`";
            ("`break` cannot leave a `parallel`, whose other nodes may be running", Some(help))
        } else {
            // The flag outlives the pass, so it belongs to the scope around the loop.
            let flag =
                frame.exit.unwrap_or_else(|| self.new_flag(Builtin::Break.name(), level - 1));
            let frame = self.frames.innermost();
            (frame.exit, frame.may_exit) = (Some(flag), true);
            self.scopes.mark_left(flag);
            self.code.emit(StatementKind::set(flag, Expr::bool(true)));
            return Some(());
        };
        let help = help.map(String::from);
        self.errors.report(Diagnostic { help, ..Diagnostic::new(span, message) })
    }
}
