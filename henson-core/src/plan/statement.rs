//! Typed statements and blocks.

use super::action::Action;
use super::capture::{Capture, Ensemble};
use super::expr::{Expr, Format, Place};
use super::ids::{PuppetId, RoutineId, SnippetId, VariableId};
use super::launch::Launch;
use super::timing::{Hold, Obstacle, Segment, StageTiming};
use crate::diagnostic::Span;
use crate::ir::Usage;

#[derive(Clone, Debug, Default)]
pub struct Block {
    /// The variables that live as long as one run of this block.
    pub declares: Vec<VariableId>,
    pub statements: Vec<Statement>,
    /// The statements that run side by side; the others run in order.
    pub segments: Vec<Segment>,
    /// If it is a stage of a pipe: when that runs.
    pub timing: StageTiming,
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
    Rust(InlineRust),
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
        op: SnapshotOp,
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
pub struct InlineRust {
    pub code: SnippetId,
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
pub enum SnapshotOp {
    /// Copy the shared value.
    Copy,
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
    pub control: Option<LoopControl>,
    /// It is a group's outermost loop.
    pub counts_passes: bool,
}

#[derive(Clone, Debug)]
pub struct LoopControl {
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
    pub stages: Vec<Block>,
    pub depth: Option<u64>,
    pub control: Option<LoopControl>,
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

impl Block {
    pub fn of(statements: Vec<Statement>) -> Self {
        Self { statements, ..Self::default() }
    }
}

impl Statement {
    pub fn new(span: Span, kind: StatementKind) -> Self {
        Self { span, kind, is_internal: false, hold: Hold::default() }
    }

    pub fn internal(span: Span, kind: StatementKind) -> Self {
        Self { is_internal: true, ..Self::new(span, kind) }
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

/// How the items of a `for` or `fan` run.
#[derive(Clone, Debug)]
pub struct Spread {
    /// Why they run in order, if they do.
    pub obstacle: Option<Obstacle>,
    pub reductions: Vec<VariableId>,
    /// One of them may overflow where a `choice` in the body would catch that.
    pub catches_overflow: bool,
    /// If one does, the loop can be undone and run again.
    pub is_repeatable: bool,
    /// Each [`crate::plan::Storage::Claims`] variable, with the array that it watches.
    pub claims: Vec<(VariableId, VariableId)>,
    /// What of the body it takes to make every claim before the first item runs.
    pub inspector: Option<Block>,
    /// What the body takes from outside; or why no other rank, and no journal, can have that.
    pub cargo: Result<Vec<Capture>, String>,
    pub is_recursive: bool,
    pub is_tied: bool,
}

impl Default for Spread {
    fn default() -> Self {
        let (reductions, claims, cargo) = (Vec::new(), Vec::new(), Err(String::new()));
        Self {
            obstacle: None,
            reductions,
            catches_overflow: false,
            is_repeatable: false,
            claims,
            inspector: None,
            cargo,
            is_recursive: false,
            is_tied: false,
        }
    }
}
