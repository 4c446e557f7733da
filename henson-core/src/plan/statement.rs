//! Typed statements and blocks.

use super::action::Action;
use super::expr::{Expr, ExprKind, Format, Place};
use super::ids::{BlockId, PuppetId, RoutineId, SnippetId, StatementId, VariableId};
use super::launch::Launch;
use crate::diagnostic::Span;
use crate::ir::Usage;

#[derive(Clone, Debug, Default)]
pub struct Block {
    /// The schedule's key for this block. It is set when the plan has been rewritten.
    pub id: BlockId,
    /// The variables that live as long as one run of this block.
    pub declares: Vec<VariableId>,
    pub statements: Vec<Statement>,
}

#[derive(Clone, Debug)]
pub struct Statement {
    /// The schedule's key for this statement. It is set when the plan has been rewritten.
    pub id: StatementId,
    pub span: Span,
    pub kind: StatementKind,
    /// The compiler added it, so `explain` and the graph leave it out.
    pub is_internal: bool,
}

#[derive(Clone, Debug)]
pub enum StatementKind {
    Set {
        place: Place,
        value: Expr,
    },
    /// `results` has an entry for each of [`Routine::outputs`](super::Routine::outputs), which is
    /// `None` where the caller discards the value.
    Call {
        routine: RoutineId,
        arguments: Vec<Argument>,
        results: Vec<Option<VariableId>>,
    },
    /// Runs a step that is an external command. `result` gets what it prints.
    Command {
        routine: RoutineId,
        launch: Launch,
        result: Option<VariableId>,
    },
    Resume(Resume),
    /// Runs a pure puppet from start to end, with private copies of the names that it `reads` and
    /// `writes`. `code` gets its exit code, and `is_condition` is as in [`Resume`].
    RunPure {
        puppet: PuppetId,
        launch: Launch,
        is_condition: bool,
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
    /// Moves data between a value that puppets share and a pipe item's own copy of it.
    Snapshot {
        snapshot: VariableId,
        shared: VariableId,
        op: SnapshotOp,
    },
    /// Tells the scheduler that the next puppet in a pipe uses the shared value itself, not its
    /// item's copy. It generates no code.
    Uses {
        shared: VariableId,
        writes: bool,
    },
    /// Records in `claims` that a fan's `item` uses `place`, and fails if another item conflicts.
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
    /// Each statement of `nodes` is one node. An arc holds the positions of two, the earlier first.
    Parallel {
        nodes: Block,
        arcs: Vec<(usize, usize)>,
    },
    /// A `choice`, or a `retry`, which is one alternative with several attempts. Variables from
    /// `first_new` on had no value before it, so a failed attempt need not restore them.
    Choice {
        alternatives: Vec<Block>,
        attempts: u32,
        first_new: VariableId,
    },
    /// Several statements that are one node of a `parallel`.
    Sequence(Block),
}

/// A snippet of the user's Rust that runs as a statement.
#[derive(Clone, Debug)]
pub struct InlineRust {
    pub code: SnippetId,
    pub uses: Vec<(Expr, Usage)>,
    pub results: Vec<VariableId>,
    pub is_global: bool,
    pub uses_mpi: bool,
    /// It contains a `?`.
    pub tries: bool,
}

#[derive(Clone, Debug)]
pub enum Argument {
    In(Expr),
    /// The routine writes straight into this place.
    InPlace(Place),
    /// The routine fills a new array, which this variable then holds.
    Fresh(VariableId),
}

/// Runs a puppet until it yields or returns.
#[derive(Clone, Debug)]
pub struct Resume {
    pub puppet: PuppetId,
    pub launch: Launch,
    /// The call is used as a condition, so no exit code counts as a failure.
    pub is_condition: bool,
    /// In a loop with a controller, the condition that is true in the stop pass.
    pub stopping: Option<Expr>,
    /// If the puppet controls a loop, the flag that its return raises, and whether the ranks must
    /// then agree on which arrays were lost with it.
    pub ends: Option<(VariableId, bool)>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SnapshotOp {
    /// Copies the shared value into the snapshot.
    Copy,
    /// Exchanges the two.
    Swap,
    /// Exchanges the two, then copies any memory that still belongs to a puppet.
    SwapBack,
}

#[derive(Clone, Debug)]
pub struct While {
    /// The calls that the condition makes.
    pub test: Block,
    pub condition: Expr,
    pub body: Block,
    pub control: Option<LoopControl>,
    /// It is a group's outermost loop, whose passes the runtime counts.
    pub counts_passes: bool,
}

/// The puppets of a loop that runs until one of them returns.
#[derive(Clone, Debug)]
pub struct LoopControl {
    pub controller: PuppetId,
    pub others: Vec<PuppetId>,
}

/// A `for` or a `fan`.
#[derive(Clone, Debug)]
pub struct Each {
    pub is_fan: bool,
    pub index: VariableId,
    pub range: [Expr; 2],
    /// What the loop was written over, unless that is a range.
    pub over: Option<Over>,
    /// The variables that the user has declared `commutative`.
    pub commutative: Vec<(VariableId, Span)>,
    pub ensemble: Option<Ensemble>,
    pub body: Block,
    /// The arrays for which a fan checks at run time that no two items share an element.
    pub claimed: Vec<ClaimedArray>,
    /// The body reduced to its claims, which runs for every item before any item starts. If there
    /// are claimed arrays but no inspector, the claims are in the body itself.
    pub inspector: Option<Block>,
}

/// The array or the table that a loop goes over, for display.
#[derive(Clone, Debug)]
pub struct Over {
    /// The variables that hold an item.
    pub variables: Vec<VariableId>,
    /// The array, or the table's path.
    pub source: Expr,
    /// For a table, the array with an `rt::RowId` for each item.
    pub row_ids: Option<VariableId>,
}

#[derive(Clone, Copy, Debug)]
pub struct ClaimedArray {
    pub array: VariableId,
    /// The variable that records which item uses which of its elements.
    pub claims: VariableId,
}

/// The keys that make a fan an ensemble, in which each item has ranks of its own.
#[derive(Clone, Debug)]
pub struct Ensemble {
    /// The number of ranks of every item, or an array with a number for each.
    pub rank_counts: Expr,
    /// The `ranks` as the user wrote it.
    pub shown: String,
    pub isolate: Option<bool>,
}

#[derive(Clone, Debug)]
pub struct Pipe {
    /// The text after `pipe` when the statement is shown.
    pub title: String,
    /// The variables of which each item in flight has its own.
    pub frame: Vec<VariableId>,
    /// The first stage starts an item, or finds that there is none.
    pub stages: Vec<Block>,
    /// The stages before they were cut around what they carry, if any was. Digests spell these, so
    /// that a journal's keys do not depend on that cut.
    pub uncut_stages: Option<Vec<Block>>,
    /// The user's limit on the items in flight.
    pub depth: Option<u64>,
    pub control: Option<LoopControl>,
    /// It is a group's outermost loop, whose passes the runtime counts.
    pub counts_passes: bool,
    /// The variable that counts the items, if there is one.
    pub index: Option<VariableId>,
    /// The flag that an item raises if it lies past the end.
    pub ended: VariableId,
    /// The flag that an item raises if the controller has returned, so that no item follows.
    pub last: Option<VariableId>,
    /// The flag that an item raises if it stops the controller, which cancels the later items.
    pub stop_requested: Option<VariableId>,
    /// An item starts only when the one before has passed this stage.
    pub starts_after: usize,
}

impl Block {
    pub fn of(statements: Vec<Statement>) -> Self {
        Self { statements, ..Self::default() }
    }
}

impl Statement {
    pub fn new(span: Span, kind: StatementKind) -> Self {
        Self { id: StatementId::default(), span, kind, is_internal: false }
    }

    pub fn internal(span: Span, kind: StatementKind) -> Self {
        Self { is_internal: true, ..Self::new(span, kind) }
    }

    /// How it starts a command, or a puppet that is not pure.
    pub fn launch(&self) -> Option<&Launch> {
        match &self.kind {
            StatementKind::Command { launch, .. }
            | StatementKind::Resume(Resume { launch, .. }) => Some(launch),
            _ => None,
        }
    }

    /// The fan that this statement is, if that is an ensemble.
    pub fn ensemble(&self) -> Option<&Each> {
        match &self.kind {
            StatementKind::Each(each) if each.ensemble.is_some() => Some(each),
            _ => None,
        }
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

impl Ensemble {
    pub fn has_one_rank(&self) -> bool {
        matches!(self.rank_counts.kind, ExprKind::Int { value: 1, .. })
    }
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
            claimed: Vec::new(),
            inspector: None,
        }
    }

    /// The array with the ids of its rows, if it goes over a table.
    pub fn row_ids(&self) -> Option<VariableId> {
        self.over.as_ref()?.row_ids
    }
}
