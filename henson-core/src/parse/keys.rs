//! The table of keys: every key that a workflow may have, with the form of its value, its
//! description, and the function that stores it in the IR.
//!
//! The TOML, HWL and Rust parsers read and store keys by these rows, and `convert` carries them
//! over. The schema is made from them, and the editor makes its forms from the schema.

use super::key_table::Form::*;
use super::key_table::{Form, Keys, Row, Table, expect_known, key, set, store_all, structural};
use super::key_values::{self as read, NEVER, STACKS};
use super::signature;
use super::text::Parsed;
use super::value::{Value, given_twice};
use crate::diagnostic::{Diagnostic, Spanned, list};
use crate::ir::{
    self, Abi, BuildSystem, Flow, Group, Launch, LoopOptions, Machine, Name, OwnBuild, Puppet,
    Step, Template, Workflow,
};
use crate::types::Effect;
use std::ops::RangeInclusive;

const STEPS_AHEAD: RangeInclusive<i64> = 1..=1000;
pub const RANKS: RangeInclusive<i64> = 1..=i32::MAX as i64;
const DEPTHS: RangeInclusive<i64> = 1..=4096;
const RETRIES: RangeInclusive<i64> = 0..=1_000_000;
const CODES: RangeInclusive<i64> = i32::MIN as i64..=i32::MAX as i64;

const PUPPET_EFFECTS: &[&str] = &["pure", "global"];
const GLOBALS: &[&str] = &["fresh", "keep"];
const ABIS: &[&str] = &["c", "fortran"];

const TEXTS: Form = List(&Text);
const WORDS: Form = List(&Either(&[Text, Number]));
const STATEMENTS: Form = List(&Statement);
const DEFAULT: Form = List(&Either(&[Number, Boolean, Text]));
const COST: Form = Map(&Either(&[Milliseconds, Word(&[NEVER])]));

/// The top level of a TOML file.
pub const FILE: Table<Workflow> = &[&[
    structural(
        "workflow",
        Nested(&WORKFLOW),
        "The workflow's name, and what it runs if it has no groups.",
    ),
    structural("params", Map(&DEFAULT), "What the command line may set. A default gives its type."),
    structural("puppets", Map(&Nested(&PUPPET)), "Whole programs, each run as a coroutine."),
    structural("steps", Map(&Nested(&STEP)), "Single routines, and outside commands."),
    structural("flows", Map(&Nested(&FLOW)), "Sub-workflows, called like steps."),
    structural(
        "groups",
        Map(&Nested(&GROUP)),
        "Sets of ranks, each with the statements that they run.",
    ),
    structural(
        "machines",
        Map(&Nested(&MACHINE)),
        "Kinds of host, for the `cost` of steps and puppets.",
    ),
    structural("build", Nested(&BUILD), "How to compile and link all sources."),
]];

/// The keys under `workflow:` in HWL.
pub const WORKFLOW_OPTIONS: Table<Workflow> =
    &[&[key("name", Text, "The executable's name. Default: the file's stem.", |it, _, value| {
        set(&mut it.name, value.name())
    })]];
pub const WORKFLOW: Table<Workflow> = &[
    WORKFLOW_OPTIONS[0],
    &[structural("run", STATEMENTS, "Statements that run once for the whole job.")],
];

// Rows that several tables share are macros, because each table stores them in a different type.

macro_rules! build_keys {
    () => {
        &[
            key("include", TEXTS, "Folders of headers and Fortran modules.", |it, _, value| {
                set(&mut it.build.include, value.names())
            }),
            key(
                "define",
                Either(&[TEXTS, Map(&Anything)]),
                "Macros, as [\"N=4\"] or { N = 4 }.",
                |it, _, value| set(&mut it.build.define, read::defines(value)),
            ),
            key("flags", TEXTS, "Compiler flags.", |it, _, value| {
                set(&mut it.build.flags, read::flags(value))
            }),
            key("libs", TEXTS, "Libraries: names, -L folders or paths.", |it, _, value| {
                set(&mut it.build.libs, read::flags(value))
            }),
            key("pkg_config", TEXTS, "Packages whose flags pkg-config knows.", |it, _, value| {
                set(&mut it.build.pkg_config, read::flags(value))
            }),
            key("openmp", Boolean, "Whether the sources use OpenMP.", |it, _, value| {
                set(&mut it.build.openmp, value.boolean())
            }),
            key(
                "crates",
                Map(&Anything),
                "Dependencies of Rust sources, as in Cargo.toml.",
                |it, _, value| set(&mut it.build.crates, read::crates(value)),
            ),
        ]
    };
}

/// The checker, the digest and the generator treat these keys alike: each becomes text or a list of
/// words in the field of the same name in the runtime's `Start`.
macro_rules! launch_keys {
    () => {
        &[
            key(
                "workdir",
                Text,
                "The folder to run in, which is created. It may hold $names.",
                path_setting,
            ),
            key("stdout", Text, "A file for standard output. It may hold $names.", path_setting),
            key("stderr", Text, "A file for standard error. It may hold $names.", path_setting),
            key("stdin", Text, "A file for standard input. It may hold $names.", path_setting),
            key(
                "timeout",
                Either(&[Text, Seconds]),
                "The longest that one run may take, such as \"10m\".",
                |it, key, value| add_setting(it, key, read::timeout(value)?),
            ),
            key(
                "gpus",
                Either(&[Integer(0..=u16::MAX as i64), Text]),
                "How many GPUs it has to itself on each of its hosts.",
                |it, key, value| add_setting(it, key, read::gpus(value)?),
            ),
            key(
                "env",
                Map(&Either(&[Text, Number])),
                "Its own environment variables. Their values may hold $names.",
                |it, key, value| add_list(it, key, read::environment(value)?),
            ),
            key(
                "templates",
                Map(&Text),
                "Files to write into its folder, each from a template with {{name}}s.",
                |it, _, value| set(&mut it.launch().templates, read::file_templates(value)),
            ),
            key(
                "inputs",
                TEXTS,
                "Files or folders to link into its folder. They may hold $names.",
                |it, key, value| add_list(it, key, read::paths(value)?),
            ),
            key(
                "outputs",
                TEXTS,
                "Files that it must write in its folder. They may hold $names.",
                |it, key, value| add_list(it, key, read::paths(value)?),
            ),
            key(
                "launcher",
                WORDS,
                "What starts an outside program, with $size and $hosts. Default: its MPI's own.",
                |it, key, value| add_list(it, key, read::command(key, value)?),
            ),
        ]
    };
}

macro_rules! code_keys {
    () => {
        &[
            key(
                "sources",
                TEXTS,
                "Files, globs or folders, from the workflow's folder.",
                |it, _, value| value.names().map(|paths| it.sources.extend(paths)),
            ),
            key(
                "cmake",
                Nested(&OWN_BUILD),
                "Take the code from a target of the program's CMake build.",
                |it, key, value| own_build(&mut it.own_build, BuildSystem::CMake, key, value),
            ),
            key(
                "make",
                Nested(&OWN_BUILD),
                "Take the code from a target of the program's makefile.",
                |it, key, value| own_build(&mut it.own_build, BuildSystem::Make, key, value),
            ),
            key(
                "retry",
                Integer(RETRIES),
                "How many more times to try after a failure.",
                |it, _, value| set(&mut it.retry, value.integer::<u32>(RETRIES)),
            ),
            key(
                "cost",
                COST,
                "For each machine, the milliseconds of one call, or \"never\".",
                |it, _, value| set(&mut it.cost, read::costs(value)),
            ),
        ]
    };
}

macro_rules! trust_key {
    () => {
        key(
            "trust",
            Boolean,
            "Believe the declared effect, or that an executable is one MPI job, without checking it.",
            |it, _, value| set(&mut it.trust, value.boolean()),
        )
    };
}

const ABOUT_EFFECT: &str =
    "pure: writes only its outputs. local: also its inout parameters. global: anything.";

macro_rules! effect_keys {
    () => {
        &[
            key("effect", Word(&Effect::NAMES), ABOUT_EFFECT, |it, key, value| {
                let effect = Spanned::new(Effect::ALL[value.one_of(&Effect::NAMES)?], value.span());
                it.effect.replace(effect).map_or(Ok(()), |_| Err(given_twice(key)))
            }),
            trust_key!(),
        ]
    };
}

/// HWL and Rust may have given the signature in the declaration's first line already.
macro_rules! signature_keys {
    () => {
        &[
            key(
                "params",
                TEXTS,
                "Its parameters in order, as \"n: i32 = len(x)\" or \"out y: [f64; n]\".",
                |it, key, value| {
                    if std::mem::replace(&mut it.signature.lists_params, true) {
                        return Err(given_twice(key));
                    }
                    set(&mut it.signature.params, value.each(signature::parameter))
                },
            ),
            key("returns", TEXTS, "Its results, as \"e: f64\".", |it, key, value| {
                if !it.signature.returns.is_empty() {
                    return Err(given_twice(key));
                }
                value
                    .each(signature::results)
                    .map(|results| it.signature.returns = results.concat())
            }),
        ]
    };
}

pub const BUILD: Table<Workflow> = &[build_keys!()];

pub const PUPPET: Table<Puppet> = &[
    code_keys!(),
    &[
        key(
            "executable",
            Text,
            "In place of sources: an installed program, which runs as one job on all its ranks.",
            |it, _, value| set(&mut it.launch.executable, read::path(value)),
        ),
        key(
            "args",
            WORDS,
            "A list, or a string that is split on blanks. It may hold $names.",
            |it, key, value| read::arguments(&mut it.launch, key, value),
        ),
        key("reads", TEXTS, "The names that it loads, as \"t: i32\".", |it, _, value| {
            set(&mut it.reads, value.each(signature::typed))
        }),
        key("writes", TEXTS, "The names that it saves, as \"field: [f64]\".", |it, _, value| {
            set(&mut it.writes, value.each(signature::typed))
        }),
        key(
            "globals",
            Word(GLOBALS),
            "Whether a restart resets its static data, or leaves it.",
            |it, _, value| {
                value.one_of(GLOBALS).map(|index| it.keeps_globals = GLOBALS[index] == "keep")
            },
        ),
        key(
            "stack",
            Either(&[Text, Integer(STACKS)]),
            "Its stack's size, such as \"512M\".",
            |it, _, value| set(&mut it.stack, read::stack_size(value)),
        ),
        key(
            "ok_codes",
            List(&Integer(CODES)),
            "Return codes besides 0 that are no failure.",
            |it, _, value| set(&mut it.ok_codes, value.integers(CODES)),
        ),
        key(
            "effect",
            Word(PUPPET_EFFECTS),
            "A pure puppet may run beside other work.",
            |it, _, value| {
                let is_pure = PUPPET_EFFECTS[value.one_of(PUPPET_EFFECTS)?] == "pure";
                it.pure = is_pure.then(|| value.span());
                Ok(())
            },
        ),
        trust_key!(),
    ],
    launch_keys!(),
    build_keys!(),
];

pub const STEP: Table<Step> = &[
    code_keys!(),
    &[
        key(
            "command",
            WORDS,
            "An outside program and its arguments. No shell is involved.",
            |it, key, value| set(&mut it.launch().words, read::command(key, value)),
        ),
        key("symbol", Text, "The routine's name, if it is not the step's.", |it, _, value| {
            set(&mut it.symbol, value.name())
        }),
        key("abi", Word(ABIS), "How to call a routine of a library.", |it, _, value| {
            value.one_of(ABIS).map(|index| it.abi = Some([Abi::C, Abi::Fortran][index]))
        }),
    ],
    signature_keys!(),
    effect_keys!(),
    launch_keys!(),
    build_keys!(),
];

const OWN_BUILD: Table<OwnBuild> = &[&[
    key::<OwnBuild>("dir", Text, "The folder of the program's build file.", |it, _, value| {
        set(&mut it.dir, value.name())
    })
    .required(),
    key("target", Text, "The target to take.", |it, _, value| set(&mut it.target, value.name())),
    key("options", TEXTS, "More arguments for cmake or make.", |it, _, value| {
        set(&mut it.options, value.names())
    }),
]];

pub const FLOW_SIGNATURE: Table<Flow> = &[signature_keys!()];
/// The keys that HWL has at the top of a flow's block, and Rust in its attribute.
pub const FLOW_OPTIONS: Table<Flow> = &[effect_keys!()];
pub const FLOW: Table<Flow> =
    &[FLOW_SIGNATURE[0], FLOW_OPTIONS[0], &[structural("run", STATEMENTS, "Its statements.")]];

/// The keys that HWL has at the top of a group's block, and Rust in its attribute.
pub const GROUP_OPTIONS: Table<Group> = &[&[
    key(
        "ranks",
        Integer(RANKS),
        "Its size. Default: an even share of what is left.",
        |it, _, value| set(&mut it.ranks, value.integer::<u64>(RANKS)),
    ),
    key("per_node", Integer(RANKS), "It takes this many ranks of each node.", |it, _, value| {
        value
            .integer::<u64>(RANKS)
            .map(|count| it.per_node = Some(Spanned::new(count, value.span())))
    }),
    key(
        "ahead",
        Integer(STEPS_AHEAD),
        "The most steps that a sender may have sent before this group receives them.",
        |it, _, value| {
            value
                .integer::<u64>(STEPS_AHEAD)
                .map(|steps| it.ahead = Some(Spanned::new(steps, value.span())))
        },
    ),
]];
pub const GROUP: Table<Group> = &[
    GROUP_OPTIONS[0],
    &[
        structural("while", Text, "Repeat `run` until this puppet returns, or while this holds."),
        body(),
    ],
];

pub const MACHINE: Table<Machine> =
    &[&[key::<Machine>("hosts", TEXTS, "Patterns for its hosts' names.", |it, _, value| {
        set(&mut it.hosts, value.names())
    })
    .required()]];

/// The keys that any block may have as a node of a `parallel`.
pub const NODE: Table<ir::Node> = &[&[
    key("id", Text, "This node's name, for `after`.", |it, _, value| set(&mut it.id, value.name())),
    key("after", TEXTS, "The nodes that must end before this one starts.", |it, _, value| {
        set(&mut it.after, value.names())
    }),
]];

const COMMUTATIVE: Row<LoopOptions> =
    key("commutative", TEXTS, "Reductions that may be folded in any order.", |it, _, value| {
        set(&mut it.commutative, value.names())
    });
const ISOLATE: Row<LoopOptions> = key(
    "isolate",
    Boolean,
    "Whether the items of an ensemble run in processes of their own. Default: where that matters.",
    |it, _, value| {
        value.boolean().map(|given| it.isolate = Some(Spanned::new(given, value.span())))
    },
);
const DEPTH: Row<LoopOptions> =
    key("depth", Integer(DEPTHS), "The most items in flight.", |it, _, value| {
        set(&mut it.depth, value.integer::<u64>(DEPTHS))
    });
const ENSEMBLE_RANKS: Row<LoopOptions> = structural(
    "ranks",
    Either(&[Integer(RANKS), Text]),
    "Run each item on this many ranks of its own: a number, or an expression.",
);

/// The blocks of statements. The first key of each names it. A second set of keys holds its
/// options.
pub const BLOCKS: [Table<LoopOptions>; 8] = [
    &[&[
        structural("if", Text, "An expression, or a puppet that is called and must return 0.")
            .required(),
        body(),
        structural("else", STATEMENTS, "What runs otherwise."),
    ]],
    &[&[
        structural("while", Text, "An expression, a puppet of the body, or receive(GROUP).")
            .required(),
        body(),
    ]],
    &[
        &[structural("for", Text, "\"i in a..b\" or \"x in list\", in order.").required(), body()],
        &[COMMUTATIVE],
    ],
    &[
        &[structural("fan", Text, "As `for`, with independent items.").required(), body()],
        &[COMMUTATIVE, ENSEMBLE_RANKS, ISOLATE],
    ],
    &[
        &[
            structural("pipe", Text, "\"i in a..b\" or \"while c\". Each statement is a stage.")
                .required(),
            body(),
        ],
        &[COMMUTATIVE, DEPTH],
    ],
    &[&[structural("parallel", List(&Node), "Nodes, ordered only by their names and arcs.")
        .required()]],
    &[&[structural("choice", STATEMENTS, "Alternatives, tried in turn until one succeeds.")
        .required()]],
    &[&[body()]],
];

const fn body<T>() -> Row<T> {
    structural("run", STATEMENTS, "Its statements.").required()
}

/// The first key of `block`, which names it.
pub fn block_name(block: Table<LoopOptions>) -> &'static str {
    block[0][0].key.name
}

/// The keys of the block that the TOML `table` is.
pub fn block_of(table: Value) -> Parsed<Table<LoopOptions>> {
    let found = BLOCKS.into_iter().find(|block| table.get(block_name(block)).is_some());
    found.ok_or_else(|| {
        let names = list(BLOCKS.map(block_name), "or");
        Diagnostic::new(table.span(), format!("a block needs one of the keys {names}")).into()
    })
}

/// The options of the block called `name`, which HWL has at its top and Rust in its attribute.
pub fn block_options(name: &str) -> Table<LoopOptions> {
    BLOCKS.into_iter().find(|block| block_name(block) == name).map_or(&[], |block| &block[1..])
}

fn own_build(
    build: &mut Option<OwnBuild>,
    system: BuildSystem,
    key: &Name,
    table: Value,
) -> Parsed<()> {
    if build.is_some() {
        let message = "a program is built with `cmake` or with `make`, not both";
        return Err(Diagnostic::new(key.span, message).into());
    }
    let entries = table
        .entries()
        .map_err(|error| error.help("write it as `{ dir = \"app\", target = \"sim\" }`"))?;
    entries.iter().try_for_each(|(key, _)| expect_known(key, &OWN_BUILD.keys()))?;
    let system = Spanned::new(system, key.span);
    let mut own = OwnBuild { system, dir: Name::default(), target: None, options: Vec::new() };
    store_all(table, OWN_BUILD, &mut own)?;
    if table.get("dir").is_none() {
        let message =
            format!("`{}` needs `dir`, the folder of the program's build file", key.value);
        return Err(Diagnostic::new(table.span(), message).into());
    }
    *build = Some(own);
    Ok(())
}

/// A declaration that starts a program.
trait Launches {
    fn launch(&mut self) -> &mut Launch;
}

impl Launches for Puppet {
    fn launch(&mut self) -> &mut Launch {
        &mut self.launch
    }
}

impl Launches for Step {
    fn launch(&mut self) -> &mut Launch {
        self.command.get_or_insert_default()
    }
}

fn path_setting(owner: &mut impl Launches, key: &Name, value: Value) -> Parsed<()> {
    add_setting(owner, key, read::path(value)?)
}

/// Keeps the settings in the order of their rows, so that the order in which they are written
/// changes no digest.
fn add_setting(owner: &mut impl Launches, key: &Name, value: Template) -> Parsed<()> {
    const ROWS: &[Row<Puppet>] = launch_keys!();
    let settings = &mut owner.launch().settings;
    settings.push((key.clone(), value));
    settings.sort_by_key(|(key, _)| ROWS.iter().position(|row| row.key.name == key.value));
    Ok(())
}

fn add_list(owner: &mut impl Launches, key: &Name, words: Vec<Template>) -> Parsed<()> {
    let lists = &mut owner.launch().lists;
    lists.push((key.clone(), words));
    lists.sort_by(|(first, _), (second, _)| first.value.cmp(&second.value));
    Ok(())
}

/// Whether `key`, which puppets have, means anything for one that is an `executable`.
pub fn suits_executable(key: &str) -> bool {
    const ROWS: &[Row<Puppet>] = launch_keys!();
    ["executable", "args", "ok_codes", "retry", "cost", "trust"].contains(&key)
        || ROWS.iter().any(|row| row.key.name == key)
}
