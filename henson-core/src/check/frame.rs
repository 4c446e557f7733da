//! The flags of the stop pass, revisits and `skip`, and the guards that test them.

use super::checker::Checker;
use super::state::Frame;
use crate::diagnostic::Span;
use crate::ir::Binary;
use crate::plan::*;
use crate::types::Type;

/// The frames whose flags a guard has tested: their places, and which of the two flags.
type Tested = Vec<(usize, bool, bool)>;

impl Checker<'_> {
    pub(super) fn nested<T>(&mut self, lower: impl FnOnce(&mut Self) -> T) -> T {
        self.body.frames.last_mut().into_iter().for_each(|frame| frame.nesting += 1);
        let result = lower(self);
        self.body.frames.last_mut().into_iter().for_each(|frame| frame.nesting -= 1);
        result
    }

    /// A flag that lives as long as one pass of the frame at `index`.
    pub(super) fn new_flag(&mut self, name: &str, index: usize) -> VariableId {
        let flag = self.new_variable(name, Type::BOOL, Storage::Flag);
        self.scope().declares.pop();
        self.body.scopes[index].declares.push(flag);
        flag
    }

    /// If the next statement may have to be left out: the condition on which it runs.
    pub(super) fn enter_guard(&mut self, runs_in_stop_pass: bool) -> Option<(Expr, Tested)> {
        let (mut flags, mut tested) = (Vec::new(), Vec::new());
        for (index, frame) in self.body.frames.iter_mut().enumerate() {
            let stop = !runs_in_stop_pass && std::mem::take(&mut frame.may_stop);
            let skip = std::mem::take(&mut frame.may_skip);
            flags.extend(
                frame
                    .control
                    .filter(|_| stop)
                    .map(|(_, flag)| flag)
                    .into_iter()
                    .chain(frame.skip.filter(|_| skip)),
            );
            tested.push((index, stop, skip));
        }
        Some((any_of(flags)?.negated(), tested))
    }

    /// After a guarded statement. True if it raises no flag, so the next may share its guard.
    pub(super) fn leave_guard(&mut self, tested: &Tested) -> bool {
        let mut is_quiet = true;
        for &(index, stop, skip) in tested {
            let frame = &mut self.body.frames[index];
            is_quiet &= !(stop && frame.may_stop || skip && frame.may_skip);
            frame.may_stop |= stop;
            frame.may_skip |= skip;
        }
        is_quiet
    }

    /// The condition on which a loop goes on, if its body may raise a flag of one further out.
    pub(super) fn outer_guard(&mut self) -> Option<Expr> {
        let (condition, tested) = self.enter_guard(false)?;
        self.leave_guard(&tested);
        Some(condition)
    }

    pub(super) fn skip(&mut self, span: Span) -> Option<()> {
        let Some(index) = self.body.frames.iter().rposition(|frame| frame.touched.is_some()) else {
            return self.error(span, "`skip` drops an item of a pipe, and this is in none");
        };
        let flag = self.body.frames[index].skip.unwrap_or_else(|| self.new_flag("skip", index));
        let frame = &mut self.body.frames[index];
        (frame.skip, frame.may_skip) = (Some(flag), true);
        self.emit(StatementKind::set(flag, Expr::bool(true)));
        Some(())
    }

    pub(super) fn lowered(&self, flag: VariableId) -> Statement {
        Statement::internal(self.body.span, StatementKind::set(flag, Expr::bool(false)))
    }

    /// One pass: `statements`, then the puppets that asked to be revisited.
    pub(super) fn with_revisits(&self, frame: Frame, statements: Vec<Statement>) -> Vec<Statement> {
        let mut pass: Vec<_> = frame.revisits.iter().map(|(flag, _)| self.lowered(*flag)).collect();
        pass.extend(statements);
        pass.extend(self.revisits(frame.revisits));
        pass
    }

    pub(super) fn revisits(
        &self,
        revisits: Vec<(VariableId, Vec<Statement>)>,
    ) -> impl Iterator<Item = Statement> + use<> {
        let span = self.body.span;
        revisits.into_iter().map(move |(flag, again)| {
            Statement::internal(span, StatementKind::when(Expr::flag(flag), again))
        })
    }
}

pub fn any_of(flags: impl IntoIterator<Item = VariableId>) -> Option<Expr> {
    flags.into_iter().map(Expr::flag).reduce(|a, b| a.test(Binary::Or, b))
}
