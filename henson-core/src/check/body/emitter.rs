//! The statements of the block that is being checked.

use crate::diagnostic::Span;
use crate::plan::{Expr, Statement, StatementKind, VariableId};

#[derive(Default)]
pub struct Emitter {
    pub statements: Vec<Statement>,
    /// The span of the statement that is being checked.
    pub span: Span,
}

impl Emitter {
    pub fn emit(&mut self, kind: StatementKind) {
        self.statements.push(Statement::new(self.span, kind));
    }

    /// Emits a statement that the user did not write.
    pub fn emit_internal(&mut self, kind: StatementKind) {
        self.statements.push(self.internal(kind));
    }

    pub fn internal(&self, kind: StatementKind) -> Statement {
        Statement::internal(self.span, kind)
    }

    pub fn clear_flag(&self, flag: VariableId) -> Statement {
        self.internal(StatementKind::set(flag, Expr::bool(false)))
    }

    /// The statements that end a pass by resuming each puppet whose revisit flag is set.
    pub fn revisits(&self, revisits: Vec<(VariableId, Vec<Statement>)>) -> Vec<Statement> {
        let revisit = |(flag, resume)| self.internal(StatementKind::when(Expr::flag(flag), resume));
        revisits.into_iter().map(revisit).collect()
    }

    /// One pass: it clears the revisit flags, runs `statements`, and then makes the revisits.
    pub fn with_revisits(
        &self,
        revisits: Vec<(VariableId, Vec<Statement>)>,
        statements: Vec<Statement>,
    ) -> Vec<Statement> {
        let mut pass: Vec<_> = revisits.iter().map(|(flag, _)| self.clear_flag(*flag)).collect();
        pass.extend(statements);
        pass.extend(self.revisits(revisits));
        pass
    }
}
