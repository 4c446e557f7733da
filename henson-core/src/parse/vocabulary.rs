//! Every key that a workflow may have. The parsers accept these, and the schema describes them.

use Form::*;
use std::ops::RangeInclusive;

pub struct Key {
    pub name: &'static str,
    pub form: Form,
    pub is_required: bool,
    /// What an editor shows for it.
    pub about: &'static str,
}

/// The keys of one table, in sets that several tables may share.
pub type Keys<'a> = &'a [&'a [Key]];

/// What a key's value looks like.
pub enum Form {
    Text,
    Boolean,
    Number,
    Integer(RangeInclusive<i64>),
    Milliseconds,
    /// A time limit as a number.
    Seconds,
    Word(&'static [&'static str]),
    /// A list, or one item by itself.
    List(&'static Form),
    Table(Keys<'static>),
    /// A table whose keys the user chooses.
    Map(&'static Form),
    Either(&'static [Form]),
    Anything,
    /// A statement in a string, one of [`BLOCKS`], or a list of them.
    Statement,
    /// A statement, whose block may also have the keys of [`NODE`].
    Node,
}

const fn key(name: &'static str, form: Form, about: &'static str) -> Key {
    Key { name, form, is_required: false, about }
}

const fn required(name: &'static str, form: Form, about: &'static str) -> Key {
    Key { name, form, is_required: true, about }
}

pub fn names(keys: Keys<'_>) -> impl Iterator<Item = &'static str> {
    keys.iter().copied().flatten().map(|key| key.name)
}

pub const RANKS: RangeInclusive<i64> = 1..=i32::MAX as i64;
pub const DEPTHS: RangeInclusive<i64> = 1..=4096;
pub const RETRIES: RangeInclusive<i64> = 0..=1_000_000;
pub const CODES: RangeInclusive<i64> = i32::MIN as i64..=i32::MAX as i64;
pub const STACKS: RangeInclusive<i64> = 1 << 16..=1 << 40;

pub const PUPPET_EFFECTS: &[&str] = &["pure", "global"];
pub const GLOBALS: &[&str] = &["fresh", "keep"];
pub const ABIS: &[&str] = &["c", "fortran"];
pub const NEVER: &str = "never";

const TEXTS: Form = List(&Text);
const WORDS: Form = List(&Either(&[Text, Number]));
const STATEMENTS: Form = List(&Statement);
const DEFAULT: Form = List(&Either(&[Number, Boolean, Text]));

pub const FILE: Keys = &[&[
    key("workflow", Table(WORKFLOW), "The workflow's name, and what it runs if it has no groups."),
    key("params", Map(&DEFAULT), "What the command line may set. A default gives its type."),
    key("puppets", Map(&Table(PUPPET)), "Whole programs, each run as a coroutine."),
    key("steps", Map(&Table(STEP)), "Single routines, and outside commands."),
    key("flows", Map(&Table(FLOW)), "Sub-workflows, called like steps."),
    key("groups", Map(&Table(GROUP)), "Sets of ranks, each with the statements that they run."),
    key("machines", Map(&Table(MACHINE)), "Kinds of host, for the `cost` of steps and puppets."),
    key("build", Table(&[BUILD]), "How to compile and link all sources."),
]];

pub const NAME: &[Key] = &[key("name", Text, "The executable's name. Default: the file's stem.")];
pub const WORKFLOW: Keys =
    &[NAME, &[key("run", STATEMENTS, "Statements that run once for the whole job.")]];

pub const BUILD: &[Key] = &[
    key("include", TEXTS, "Folders of headers and Fortran modules."),
    key("define", Either(&[TEXTS, Map(&Anything)]), "Macros, as [\"N=4\"] or { N = 4 }."),
    key("flags", TEXTS, "Compiler flags."),
    key("libs", TEXTS, "Libraries: names, -L folders or paths."),
    key("pkg_config", TEXTS, "Packages whose flags pkg-config knows."),
    key("openmp", Boolean, "Whether the sources use OpenMP."),
    key("crates", Map(&Anything), "Dependencies of Rust sources, as in Cargo.toml."),
];

pub const LAUNCH: &[Key] = &[
    key("workdir", Text, "The folder to run in, which is created. It may hold $names."),
    key("stdout", Text, "A file for standard output. It may hold $names."),
    key("stderr", Text, "A file for standard error. It may hold $names."),
    key("stdin", Text, "A file for standard input. It may hold $names."),
    key("timeout", Either(&[Text, Seconds]), "The longest that one run may take, such as \"10m\"."),
];

pub const OWN_BUILD: Keys = &[&[
    required("dir", Text, "The folder of the program's build file."),
    key("target", Text, "The target to take."),
    key("options", TEXTS, "More arguments for cmake or make."),
]];

const TRUST: Key = key("trust", Boolean, "Believe the declared effect, without checking it.");
const COST: Form = Map(&Either(&[Milliseconds, Word(&[NEVER])]));

const CODE: &[Key] = &[
    key("sources", TEXTS, "Files, globs or folders, from the workflow's folder."),
    key("cmake", Table(OWN_BUILD), "Take the code from a target of the program's CMake build."),
    key("make", Table(OWN_BUILD), "Take the code from a target of the program's makefile."),
    key("retry", Integer(RETRIES), "How many more times to try after a failure."),
    key("cost", COST, "For each machine, the milliseconds of one call, or \"never\"."),
];

pub const PUPPET: Keys = &[
    CODE,
    &[
        key("args", WORDS, "A list, or a string that is split on blanks. It may hold $names."),
        key("reads", TEXTS, "The names that it loads, as \"t: i32\"."),
        key("writes", TEXTS, "The names that it saves, as \"field: [f64]\"."),
        key("globals", Word(GLOBALS), "Whether a restart resets its static data, or leaves it."),
        key("stack", Either(&[Text, Integer(STACKS)]), "Its stack's size, such as \"512M\"."),
        key("ok_codes", List(&Integer(CODES)), "Return codes besides 0 that are no failure."),
        key("effect", Word(PUPPET_EFFECTS), "A pure puppet may run beside other work."),
        TRUST,
    ],
    LAUNCH,
    BUILD,
];

pub const EFFECT: &[Key] = &[
    key(
        "effect",
        Word(&crate::types::Effect::NAMES),
        "pure: writes only its outputs. local: also its inout parameters. global: anything.",
    ),
    TRUST,
];

const SIGNATURE: &[Key] = &[
    key("params", TEXTS, "Its parameters in order, as \"n: i32 = len(x)\" or \"out y: [f64; n]\"."),
    key("returns", TEXTS, "Its results, as \"e: f64\"."),
];

pub const STEP: Keys = &[
    CODE,
    &[
        key("command", WORDS, "An outside program and its arguments. No shell is involved."),
        key("symbol", Text, "The routine's name, if it is not the step's."),
        key("abi", Word(ABIS), "How to call a routine of a library."),
    ],
    SIGNATURE,
    EFFECT,
    LAUNCH,
    BUILD,
];

pub const FLOW: Keys = &[SIGNATURE, EFFECT, &[key("run", STATEMENTS, "Its statements.")]];

const RUN: &[Key] = &[required("run", STATEMENTS, "Its statements.")];
pub const SIZE: &[Key] =
    &[key("ranks", Integer(RANKS), "Its size. Default: an even share of what is left.")];
pub const GROUP: Keys = &[
    SIZE,
    &[key("while", Text, "Repeat `run` until this puppet returns, or while this holds.")],
    RUN,
];

pub const MACHINE: Keys = &[&[required("hosts", TEXTS, "Patterns for its hosts' names.")]];

pub const COMMUTATIVE: &[Key] =
    &[key("commutative", TEXTS, "Reductions that may be folded in any order.")];
pub const DEPTH: &[Key] = &[key("depth", Integer(DEPTHS), "The most items in flight.")];
pub const ENSEMBLE: &[Key] = &[key(
    "ranks",
    Either(&[Integer(RANKS), Text]),
    "Run each item on this many ranks of its own: a number, or an expression.",
)];
pub const ISOLATE: &[Key] = &[key(
    "isolate",
    Boolean,
    "Whether the items of an ensemble run in processes of their own. Default: where that matters.",
)];
pub const NODE: &[Key] = &[
    key("id", Text, "This node's name, for `after`."),
    key("after", TEXTS, "The nodes that must end before this one starts."),
];

/// The blocks of TOML. The first key of each tells which it is.
pub const BLOCKS: [Keys; 8] = [
    &[
        &[required("if", Text, "An expression, or a puppet that is called and must return 0.")],
        RUN,
        &[key("else", STATEMENTS, "What runs otherwise.")],
    ],
    &[&[required("while", Text, "An expression, a puppet of the body, or receive(GROUP).")], RUN],
    &[&[required("for", Text, "\"i in a..b\" or \"x in list\", in order.")], RUN, COMMUTATIVE],
    &[
        &[required("fan", Text, "As `for`, with independent items.")],
        RUN,
        COMMUTATIVE,
        ENSEMBLE,
        ISOLATE,
    ],
    &[
        &[required("pipe", Text, "\"i in a..b\" or \"while c\". Each statement is a stage.")],
        RUN,
        COMMUTATIVE,
        DEPTH,
    ],
    &[&[required("parallel", List(&Node), "Nodes, ordered only by their names and arcs.")]],
    &[&[required("choice", STATEMENTS, "Alternatives, tried in turn until one succeeds.")]],
    &[RUN],
];

/// The key that makes a table this block.
pub fn head(block: Keys) -> &'static str {
    block[0][0].name
}
