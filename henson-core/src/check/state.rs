//! What is known at one place in a group or a flow.

use crate::diagnostic::Span;
use crate::plan::*;
use crate::types::Type;
use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet, VecDeque};

#[derive(Default)]
pub struct Body {
    /// The place of the group in the IR.
    pub group: Option<usize>,
    pub is_flow: bool,
    pub scopes: Vec<Scope>,
    /// The variables that certainly have a value, and the order in which they got it.
    pub assigned: HashSet<VariableId>,
    pub trail: Vec<VariableId>,
    /// The names of variables whose loop has ended, each with that loop.
    pub expired: HashMap<String, Span>,
    /// Params and arguments. One that is written becomes a variable that starts as a copy.
    pub given: Vec<VariableId>,
    pub written: HashSet<VariableId>,
    /// What a flow returns. Wherever it sets those names, it means these variables.
    pub outputs: HashSet<VariableId>,
    pub read: HashSet<VariableId>,
    /// The statements of the block being checked.
    pub out: Vec<Statement>,
    /// The statement being checked.
    pub span: Span,
    pub frames: Vec<Frame>,
    /// The names that this body's puppets declare.
    pub shared: BTreeMap<String, SharedName>,
    /// The puppets that it resumes, itself or through flows, by their place in the IR.
    pub puppets: BTreeSet<usize>,
    pub puppet_has_run: bool,
    /// The types pushed on each queue and not yet popped.
    pub pushed: HashMap<String, VecDeque<Type>>,
    /// The channels that the current outermost statement sends on.
    pub sent: BTreeSet<ChannelId>,
    /// The whole group is one loop with a controller, so its stop pass is the end.
    pub is_one_loop: bool,
}

/// A body, or one item of a loop.
#[derive(Default)]
pub struct Scope {
    pub names: HashMap<String, VariableId>,
    pub declares: Vec<VariableId>,
}

/// A body or a loop that is being checked.
#[derive(Default)]
pub struct Frame {
    /// The puppet that controls it, by its place in the IR, and the flag that its return raises.
    pub control: Option<(usize, VariableId)>,
    /// That flag may have been raised since the guard around this statement tested it.
    pub may_stop: bool,
    pub is_controller_called: bool,
    /// The puppets that it resumes.
    pub puppets: BTreeSet<PuppetId>,
    /// What runs at the end of a pass, if its flag was raised.
    pub revisits: Vec<(VariableId, Vec<Statement>)>,
    /// How many conditional blocks are open in it.
    pub nesting: usize,
    pub is_ensemble: bool,
    /// In a pipe: the shared names that have been used.
    pub touched: Option<HashSet<String>>,
    /// In a pipe: the flag that `skip` raises, and whether it may have since the last guard.
    pub skip: Option<VariableId>,
    pub may_skip: bool,
    /// In a pipe: the flag that `stop` of the controller raises.
    pub recalls: Option<VariableId>,
}

#[derive(Clone)]
pub struct SharedName {
    /// Not known for an array that only `send` or `receive` lists.
    pub ty: Option<Type>,
    /// A puppet saves it, or it is received.
    pub is_saved: bool,
    pub span: Span,
    /// `reads` or `writes` gave the type.
    pub is_declared: bool,
}
