//! What a node says, and what kind it is.

use super::Kind;
use crate::builtins::Builtin;
use crate::plan::*;
use std::collections::HashMap;

/// A nested call longer than this is shown without its arguments where its value is used.
const SHORT: usize = 24;

/// Shows statements without temporaries. Each use of one is replaced by the call that has set it.
#[derive(Default)]
pub struct Labels {
    temporaries: HashMap<String, String>,
}

impl Labels {
    pub fn of(&mut self, plan: &Plan, statement: &Statement) -> String {
        let text = match statement.kind {
            StatementKind::Choice { attempts: attempts @ 2.., .. } => {
                format!("retry {}×", attempts - 1)
            }
            _ => plan.show_statement(statement),
        };
        let assigned = text.strip_prefix(TEMPORARY).and_then(|rest| rest.split_once(TEMPORARY));
        let Some((id, value)) =
            assigned.and_then(|(id, rest)| Some((id, rest.strip_prefix(" = ")?)))
        else {
            return self.substituted(&text);
        };
        let value = self.substituted(value);
        let short = match kind(plan, statement) {
            _ if value.chars().count() <= SHORT => value.clone(),
            (_, name) if name.is_empty() => "(…)".into(),
            (_, name) => format!("{name}(…)"),
        };
        self.temporaries.insert(id.into(), short);
        value
    }

    fn substituted(&self, text: &str) -> String {
        let part = |(index, part)| match index % 2 {
            0 => part,
            _ => self.temporaries.get(part).map_or("_", String::as_str),
        };
        text.split(TEMPORARY).enumerate().map(part).collect()
    }
}

/// A statement's kind, and the name of what it calls if that takes time.
pub fn kind(plan: &Plan, statement: &Statement) -> (Kind, String) {
    use StatementKind::*;
    let (kind, name) = match &statement.kind {
        Call { routine, .. } | Command { routine, .. } => {
            let routine = &plan.routines[*routine];
            (if routine.is_flow() { Kind::Call } else { Kind::Step }, routine.name.as_str())
        }
        Resume(self::Resume { puppet, .. }) | RunPure { puppet, .. } => {
            let Puppet { name, body, .. } = &plan.puppets[*puppet];
            let kind = match body {
                PuppetBody::Send { .. } => Kind::Send,
                PuppetBody::Receive { .. } => Kind::Receive,
                _ => Kind::Puppet,
            };
            (kind, name.as_str())
        }
        Action { action, .. } => match action {
            self::Action::Allreduce(_) => (Kind::Collective, action.name()),
            self::Action::Field(_) if !action.is_collective() => (Kind::Statement, action.name()),
            self::Action::Gather | self::Action::Field(_) => (Kind::Collective, action.name()),
            self::Action::Broadcast => (Kind::Collective, action.name()),
            // Traces have one name for `send` and `send_async`.
            self::Action::Send { .. } => (Kind::Send, Builtin::Send.name()),
            self::Action::Receive { .. } => (Kind::Receive, action.name()),
            self::Action::Call(_) | self::Action::Table(_) => (Kind::Statement, action.name()),
            _ => (Kind::Statement, ""),
        },
        If { .. } => (Kind::If, ""),
        While(_) => (Kind::While, ""),
        Each(each) => (if each.is_fan { Kind::Fan } else { Kind::For }, ""),
        Pipe(_) => (Kind::Pipe, ""),
        Parallel { .. } => (Kind::Parallel, ""),
        Choice { .. } => (Kind::Choice, ""),
        Sequence(_) => (Kind::Sequence, ""),
        _ => (Kind::Statement, ""),
    };
    (kind, name.into())
}
