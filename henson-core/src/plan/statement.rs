//! Typed statements and blocks.

use super::timing::{Hold, Segment, Spread, StageTiming};
use super::{
    ChannelId, Ensemble, Expr, ExprKind, Format, Operation, Part, Place, PuppetId, RoutineId,
    SlotId, VariableId,
};
use crate::diagnostic::Span;
use crate::ir::{Binary, Usage};
use std::collections::HashSet;

#[derive(Clone, Debug, Default)]
pub struct Block {
    /// The variables that live as long as one run of this block.
    pub declares: Vec<VariableId>,
    pub statements: Vec<Statement>,
    /// The statements that run side by side; the others run in order.
    pub segments: Vec<Segment>,
}

#[derive(Clone, Debug)]
pub struct Statement {
    pub span: Span,
    pub kind: StatementKind,
    /// The user did not write it, so `explain` leaves it out.
    pub is_internal: bool,
    pub hold: Hold,
}

#[derive(Clone, Debug)]
pub enum StatementKind {
    Set {
        place: Place,
        value: Expr,
    },
    /// `results` has a place for what the routine returns, then for its returned parameters.
    Call {
        routine: RoutineId,
        arguments: Vec<Argument>,
        results: Vec<Option<VariableId>>,
    },
    Command {
        routine: RoutineId,
        launch: Launch,
    },
    Resume(Resume),
    RunPure {
        puppet: PuppetId,
        launch: Launch,
        tested: bool,
        reads: Vec<(String, Expr)>,
        writes: Vec<(String, VariableId)>,
        code: VariableId,
    },
    Rust(InPlace),
    /// Drops a variable's value, unless that has moved.
    Drop(VariableId),
    Print(Format),
    Fail(Format),
    /// A built-in with a global effect.
    Action {
        action: Action,
        operands: Vec<Expr>,
        result: Option<VariableId>,
    },
    Snapshot {
        snapshot: VariableId,
        shared: VariableId,
        how: Snapping,
    },
    /// In a pipe: the puppet that follows uses the shared value itself, not its item's copy.
    Uses {
        shared: VariableId,
        writes: bool,
    },
    /// Records that the current item of a fan uses `place`.
    Claim {
        claims: VariableId,
        item: Expr,
        place: Place,
        writes: bool,
    },
    If {
        condition: Expr,
        then: Block,
        otherwise: Block,
    },
    While(While),
    Each(Box<Each>),
    Pipe(Box<Pipe>),
    /// Each statement is a node; `arcs` go from one to a later one.
    Parallel {
        nodes: Block,
        arcs: Vec<(usize, usize)>,
    },
    /// A `retry` is one alternative with several attempts. Variables from `newer` on had no value before it.
    Choice {
        alternatives: Vec<Block>,
        attempts: u32,
        newer: VariableId,
    },
    Sequence(Block),
}

/// Rust that runs in place.
#[derive(Clone, Debug)]
pub struct InPlace {
    pub code: usize,
    pub uses: Vec<(Expr, Usage)>,
    pub results: Vec<VariableId>,
    pub is_global: bool,
    pub uses_mpi: bool,
    pub tries: bool,
}

#[derive(Clone, Debug)]
pub enum Argument {
    In(Expr),
    /// Written where it is.
    InPlace(Place),
    /// A variable that gets a new array.
    Fresh(VariableId),
}

#[derive(Clone, Debug, Default)]
pub struct Launch {
    pub words: Vec<Word>,
    pub workdir: Option<Format>,
    pub stdout: Option<Format>,
    pub stderr: Option<Format>,
}

#[derive(Clone, Debug)]
pub enum Word {
    One(Format),
    /// Blanks separate its words.
    Split(Format),
    /// A word for each element.
    Each(Expr),
}

#[derive(Clone, Debug)]
pub struct Resume {
    pub puppet: PuppetId,
    pub launch: Launch,
    /// It is a condition, so no return code is a failure.
    pub tested: bool,
    /// Whether this is a stop pass.
    pub stopping: Option<Expr>,
    /// The flag of the loop that it controls, and whether the ranks then agree on lost arrays.
    pub ends: Option<(VariableId, bool)>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Combine {
    Sum,
    Min,
    Max,
}

#[derive(Clone, Debug)]
pub enum Action {
    Allreduce(Combine),
    Gather,
    Broadcast,
    Lines,
    CreateQueue(SlotId),
    Push(SlotId),
    Pop(SlotId),
    IsEmpty(SlotId),
    Stop(PuppetId),
    /// `names` are the operands' places among the channel's values.
    Send {
        channel: ChannelId,
        optional: bool,
        names: Vec<usize>,
    },
    /// Its result is whether a step arrived.
    Receive {
        channel: ChannelId,
        slots: Vec<SlotId>,
    },
    Close(ChannelId),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Snapping {
    /// Copy the shared value.
    Take,
    /// Exchange the two.
    Swap,
    /// Exchange them, and copy what a puppet has lent.
    SwapBack,
}

#[derive(Clone, Debug)]
pub struct While {
    /// The calls that the condition makes.
    pub test: Block,
    pub condition: Expr,
    pub body: Block,
    pub control: Option<Control>,
    /// It is a group's outermost loop.
    pub counts_passes: bool,
}

#[derive(Clone, Debug)]
pub struct Control {
    pub controller: PuppetId,
    /// The other puppets of the loop.
    pub others: Vec<PuppetId>,
}

/// A `for` or a `fan`.
#[derive(Clone, Debug)]
pub struct Each {
    pub is_fan: bool,
    pub index: VariableId,
    pub range: [Expr; 2],
    /// The variable and the array, for `explain`, if the loop was written over an array.
    pub over: Option<(VariableId, Expr)>,
    pub commutative: Vec<(VariableId, Span)>,
    pub ensemble: Option<Ensemble>,
    pub body: Block,
    pub spread: Spread,
}

impl Each {
    /// A `for` over a range.
    pub fn new(index: VariableId, range: [Expr; 2], body: Block) -> Self {
        Self {
            is_fan: false,
            index,
            range,
            over: None,
            commutative: Vec::new(),
            ensemble: None,
            body,
            spread: Spread::default(),
        }
    }
}

#[derive(Clone, Debug)]
pub struct Pipe {
    /// What `explain` calls it.
    pub title: String,
    /// The variables of one item.
    pub frame: Vec<VariableId>,
    /// The first stage starts an item, or finds that there is none.
    pub stages: Vec<Stage>,
    pub depth: Option<u64>,
    pub control: Option<Control>,
    pub counts_passes: bool,
    /// The variable that counts the items, if there is one.
    pub index: Option<VariableId>,
    /// Flags of an item: there is none; it is the last; it stopped the controller.
    pub ended: VariableId,
    pub last: Option<VariableId>,
    pub recalls: Option<VariableId>,
    /// The stage of the item before that a new item waits for.
    pub starts_after: usize,
}

#[derive(Clone, Debug)]
pub struct Stage {
    pub block: Block,
    pub timing: StageTiming,
}

impl Block {
    pub fn of(statements: Vec<Statement>) -> Self {
        Self { statements, ..Self::default() }
    }

    /// Calls `visit` on every statement in this block, at any depth.
    pub fn walk<'a>(&'a self, visit: &mut dyn FnMut(&'a Statement)) {
        self.statements.iter().for_each(|statement| statement.walk(visit));
    }

    /// Whether a statement in it writes `flag`, other than to lower it.
    pub fn may_raise(&self, flag: Option<VariableId>) -> bool {
        let mut found = false;
        self.walk(&mut |statement| {
            let lowers = matches!(&statement.kind, StatementKind::Set { value, .. } if *value == Expr::bool(false));
            found |= !lowers && statement.writes().iter().any(|(place, _)| Some(place.variable) == flag);
        });
        found
    }
}

/// The blocks of a statement, by shared or by unique reference.
macro_rules! blocks {
    ($kind:expr, $iter:ident $(, $mutable:tt)?) => {
        match $kind {
            StatementKind::If { then, otherwise, .. } => vec![then, otherwise],
            StatementKind::While(While { test, body, .. }) => vec![test, body],
            StatementKind::Each(each) => vec![&$($mutable)? each.body],
            StatementKind::Pipe(pipe) => pipe.stages.$iter().map(|stage| &$($mutable)? stage.block).collect(),
            StatementKind::Parallel { nodes: block, .. } | StatementKind::Sequence(block) => vec![block],
            StatementKind::Choice { alternatives, .. } => alternatives.$iter().collect(),
            _ => vec![],
        }
    };
}

impl Statement {
    pub fn new(span: Span, kind: StatementKind) -> Self {
        Self { span, kind, is_internal: false, hold: Hold::default() }
    }

    pub fn internal(span: Span, kind: StatementKind) -> Self {
        Self { is_internal: true, ..Self::new(span, kind) }
    }

    pub fn blocks(&self) -> Vec<&Block> {
        blocks!(&self.kind, iter)
    }

    pub fn blocks_mut(&mut self) -> Vec<&mut Block> {
        blocks!(&mut self.kind, iter_mut, mut)
    }

    pub fn walk<'a>(&'a self, visit: &mut dyn FnMut(&'a Statement)) {
        visit(self);
        self.blocks().into_iter().for_each(|block| block.walk(visit));
    }

    /// Adds the variables that are declared within it.
    pub fn add_declared(&self, found: &mut HashSet<VariableId>) {
        self.walk(&mut |inner| {
            found.extend(inner.blocks().into_iter().flat_map(|block| &block.declares));
            match &inner.kind {
                StatementKind::Pipe(pipe) => found.extend(&pipe.frame),
                StatementKind::Each(each) => {
                    found.extend(each.spread.claims.iter().map(|claim| claim.0))
                }
                _ => {}
            }
        });
    }

    /// The expressions of this statement itself, not of its blocks.
    pub fn exprs(&self) -> Vec<&Expr> {
        use StatementKind::*;
        match &self.kind {
            Set { place, value } => [vec![value], place.part.indices()].concat(),
            Call { arguments, .. } => arguments.iter().flat_map(Argument::exprs).collect(),
            Command { launch, .. } => launch.exprs(),
            Resume(resume) => resume.launch.exprs().into_iter().chain(&resume.stopping).collect(),
            RunPure { launch, reads, .. } => {
                launch.exprs().into_iter().chain(reads.iter().map(|read| &read.1)).collect()
            }
            Rust(rust) => rust.uses.iter().map(|(value, _)| value).collect(),
            Print(format) | Fail(format) => format.values.iter().collect(),
            Action { operands, .. } => operands.iter().collect(),
            Claim { item, place, .. } => [vec![item], place.part.indices()].concat(),
            If { condition, .. } | While(self::While { condition, .. }) => vec![condition],
            Each(each) => each
                .range
                .iter()
                .chain(each.ensemble.iter().map(|ensemble| &ensemble.widths))
                .collect(),
            Snapshot { .. }
            | Drop(_)
            | Uses { .. }
            | Pipe(_)
            | Parallel { .. }
            | Choice { .. }
            | Sequence(_) => vec![],
        }
    }

    /// What this statement itself writes, each with whether it is written where it is.
    pub fn writes(&self) -> Vec<(Place, bool)> {
        use StatementKind::*;
        let replaced = |variable: &VariableId| (Place::whole(*variable), false);
        match &self.kind {
            Set { place, .. } => vec![(place.clone(), !place.part.indices().is_empty())],
            Call { arguments, results, .. } => {
                let written = arguments.iter().filter_map(|argument| match argument {
                    Argument::In(_) => None,
                    Argument::InPlace(place) => Some((place.clone(), true)),
                    Argument::Fresh(variable) => Some(replaced(variable)),
                });
                written.chain(results.iter().flatten().map(replaced)).collect()
            }
            Resume(resume) => resume.ends.iter().map(|(flag, _)| replaced(flag)).collect(),
            RunPure { writes, code, .. } => {
                writes.iter().map(|write| &write.1).chain([code]).map(replaced).collect()
            }
            Rust(rust) => {
                let changed = rust.uses.iter().filter(|(_, usage)| *usage == Usage::Changes);
                let changed = changed.filter_map(|(value, _)| value.variable());
                changed
                    .chain(rust.results.iter().copied())
                    .map(|variable| replaced(&variable))
                    .collect()
            }
            Action { result, .. } => result.iter().map(replaced).collect(),
            Snapshot { snapshot, .. } => vec![replaced(snapshot)],
            Claim { claims: variable, .. } | Drop(variable) => vec![replaced(variable)],
            _ => vec![],
        }
    }
}

impl Statement {
    /// If this folds one operand into a variable, as `total += x` does: the two.
    pub fn reduction(&self) -> Option<(VariableId, &Expr)> {
        fn bare(expr: &Expr) -> &Expr {
            match (&expr.kind, expr.ty.scalar()) {
                (ExprKind::Apply(Operation::Convert, operands), Some(_)) => bare(&operands[0]),
                _ => expr,
            }
        }
        let StatementKind::Set { place: Place { variable, part: Part::Whole }, value } = &self.kind
        else {
            return None;
        };
        let ExprKind::Apply(operation, operands) = &bare(value).kind else { return None };
        let [left, right] = &operands[..] else { return None };
        let is_own = |side: &Expr| bare(side).variable() == Some(*variable);
        let operand = if is_own(left) { right } else { left };
        let folds = match operation {
            Operation::Concat => is_own(left),
            // The right side of these may not be evaluated, so it must be one that cannot fail.
            Operation::Binary(Binary::And | Binary::Or) => {
                is_own(right) || is_own(left) && right.variable().is_some()
            }
            Operation::Binary(_) | Operation::Min | Operation::Max => is_own(left) || is_own(right),
            _ => false,
        };
        (folds && !operand.variables().contains(variable)).then_some((*variable, operand))
    }
}

impl Argument {
    fn exprs(&self) -> Vec<&Expr> {
        match self {
            Argument::In(value) => vec![value],
            Argument::InPlace(place) => place.part.indices(),
            Argument::Fresh(_) => vec![],
        }
    }
}

impl Launch {
    pub fn exprs(&self) -> Vec<&Expr> {
        let words = self.words.iter().flat_map(|word| match word {
            Word::One(format) | Word::Split(format) => &format.values[..],
            Word::Each(list) => std::slice::from_ref(list),
        });
        let paths = [&self.workdir, &self.stdout, &self.stderr].into_iter().flatten();
        words.chain(paths.flat_map(|path| &path.values)).collect()
    }
}

impl StatementKind {
    pub fn set(variable: VariableId, value: Expr) -> Self {
        Self::Set { place: Place::whole(variable), value }
    }

    pub fn when(condition: Expr, then: Vec<Statement>) -> Self {
        Self::If { condition, then: Block::of(then), otherwise: Block::default() }
    }
}
