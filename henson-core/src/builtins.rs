//! The table of built-ins. The front ends, the checker, `explain`, the graph, the journal's digests
//! and the generator all take what they know of a built-in from its row.
//!
//! A row that is `defined` is the whole definition. The other built-ins name a puppet, a queue or a
//! group, or the scheduler reasons about them, so the checker and the generator have code for each.

use crate::types::Type;

/// Declares [`Builtin`], with one variant for each row.
macro_rules! builtins {
    ($($variant:ident => $row:expr,)*) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub enum Builtin { $($variant),* }

        impl Builtin {
            pub const ALL: &[Builtin] = &[$(Builtin::$variant),*];

            pub fn definition(self) -> &'static Definition {
                const TABLE: &[Definition] = &[$($row),*];
                &TABLE[self as usize]
            }
        }
    };
}

builtins! {
    Abs => operation("abs", "abs(NUMBER)", "Abs")
        .method(0)
        .defined(Signature::Number, Code::method("magnitude").fallible()),
    Sqrt => operation("sqrt", "sqrt(FLOAT)", "Sqrt")
        .method(0)
        .defined(Signature::Float, Code::method("sqrt")),
    Sum => operation("sum", "sum(ARRAY of numbers)", "Sum")
        .defined(Signature::Reduction, Code::runtime("sum").fallible()),
    Exp => of_float("exp", "exp(FLOAT)", "exp"),
    Log => of_float("log", "log(FLOAT)", "ln"),
    Sin => of_float("sin", "sin(FLOAT)", "sin"),
    Cos => of_float("cos", "cos(FLOAT)", "cos"),
    Floor => of_float("floor", "floor(FLOAT)", "floor"),
    Round => of_float("round", "round(FLOAT)", "round"),
    Pow => operation("pow", "pow(FLOAT, FLOAT)", "pow")
        .common_word()
        .defined(Signature::Fixed(|| (vec![Type::F64; 2], Type::F64)), Code::method("powf")),
    IsNan => operation("isnan", "isnan(FLOAT)", "isnan")
        .common_word()
        .defined(Signature::Fixed(|| (vec![Type::F64], Type::BOOL)), Code::runtime("is_nan")),
    Linspace => operation("linspace", "linspace(FLOAT, FLOAT, COUNT)", "linspace").common_word().defined(
        Signature::Fixed(|| (vec![Type::F64, Type::F64, Type::I64], Type::F64.array())),
        Code::runtime("linspace").fallible(),
    ),
    Parse => operation("parse", "parse(TYPE, STRING)", "parse")
        .common_word()
        .takes_name()
        .defined(Signature::OfNamedType, Code::method("parse_text").fallible()),
    Split => operation("split", "split(STRING, SEPARATOR)", "split").common_word().defined(
        Signature::Fixed(|| (vec![Type::Str; 2], Type::Str.array())),
        Code::runtime("split").fallible(),
    ),

    Lines => action("lines", "lines(PATH)").placeholders(1).defined(
        Signature::Fixed(|| (vec![Type::Str], Type::Str.array())),
        Code::runtime("lines").fallible(),
    ),
    Read => action("read", "read(PATH)").common_word().placeholders(1).defined(
        Signature::Fixed(|| (vec![Type::Str], Type::Str)),
        Code::runtime("read").fallible(),
    ),
    Number => action("number", "number(PATH, LABEL)").common_word().placeholders(2).defined(
        Signature::Fixed(|| (vec![Type::Str; 2], Type::F64)),
        Code::runtime("number").fallible(),
    ),
    Glob => action("glob", "glob(PATTERN)").common_word().placeholders(1).defined(
        Signature::Fixed(|| (vec![Type::Str], Type::Str.array())),
        Code::runtime("glob").fallible(),
    ),
    Table => action("table", "for (NAME: TYPE, …) in table(PATH)").common_word().placeholders(1),
    Record => statement("record", "record(PATH, VARIABLE, NAME = VALUE, …)").common_word().placeholders(1),

    Len => operation("len", "len(ARRAY or STRING)", "Len").method(0),
    Min => operation("min", "min(NUMBER, NUMBER, …) or min(ARRAY)", "Min").method(1),
    Max => operation("max", "max(NUMBER, NUMBER, …) or max(ARRAY)", "Max").method(1),
    Shape => operation("shape", "shape(ARRAY)", "Shape").method(0),
    Zeros => operation("zeros", "zeros(TYPE, LENGTH) or zeros(TYPE, EXTENT, EXTENT, …)", "Zeros").takes_name(),
    Concat => operation(
        "concat",
        "concat(A, B, …) of strings, or of arrays and their elements",
        "Concat",
    ),
    Copy => function("copy", "copy(VALUE)"),

    Format => function("format", "format(STRING, …)").takes_format(),
    Print => statement("print", "print(STRING, …)").takes_format(),
    Fail => statement("fail", "fail(STRING, …)").takes_format(),
    Skip => statement("skip", "skip"),
    Break => statement("break", "break"),

    Proceed => action("proceed", "proceed(PUPPET)").may_discard().puppet_method("proceed"),
    Running => function("running", "running(PUPPET)").puppet_method("running"),
    Status => function("status", "status(PUPPET)").takes_name().puppet_method("result"),
    Stop => statement("stop", "stop(PUPPET)").takes_name().puppet_method("signal_stop"),
    TotalTime => function("total_time", "total_time(PUPPET)").puppet_method("total_time"),

    Allreduce => action("allreduce", "allreduce(sum|min|max, NUMBER or ARRAY)").takes_name(),
    Gather => action("gather", "gather(NUMBER or ARRAY)"),
    Broadcast => action("broadcast", "broadcast(VALUE)"),

    Start => function("start", "start(FIELD)"),
    Blocks => function("blocks", "blocks(FIELD), as what a `for` or a `fan` without `ranks` goes over"),
    Whole => action("whole", "whole(FIELD)"),
    Halo => action("halo", "halo(FIELD, WIDTH)"),
    Reduce => action("reduce", "reduce(sum|min|max|mean, ARRAY of numbers)").takes_name(),
    Histogram => action("histogram", "histogram(ARRAY of numbers, BINS, LOW, HIGH)"),
    Write => statement("write", "write(PATH, ARRAY, …)").placeholders(1),

    Send => statement("send", "send(GROUP, VARIABLE, …)").takes_name(),
    SendAsync => statement("send_async", "send_async(GROUP, VARIABLE, …)").takes_name(),
    Receive => row("receive", "while receive(producer)", Class::LoopCondition).takes_name(),

    Queue => statement("queue", "queue(QUEUE)").takes_name(),
    Push => statement("push", "push(QUEUE, VALUE)").takes_name(),
    Pop => action("pop", "pop(QUEUE)").may_discard().takes_name(),
    Empty => action("empty", "empty(QUEUE)").takes_name(),
}

/// The variables that every workflow can read without setting them.
pub const VARIABLES: [&str; 2] = ["rank", "size"];

/// One row of the table.
#[derive(Clone, Copy)]
pub struct Definition {
    pub name: &'static str,
    /// How to call it, for the message about a wrong call.
    pub usage: &'static str,
    pub class: Class,
    pub first_argument: FirstArgument,
    /// So many of its first arguments are paths or labels, in which a string takes `{name}`.
    pub placeholders: usize,
    /// Programs often have a function of this name, so in Rust a glob import hides the built-in.
    pub is_common_word: bool,
    pub rust_method: Option<RustMethod>,
    /// How a digest spells it as an operation of the plan. Stored journals depend on this text.
    pub digest: Option<&'static str>,
    /// How to check a call and which code to generate, if the row is the whole definition.
    pub implementation: Option<(Signature, Code)>,
}

/// Where a call may stand.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Class {
    /// It gives a value and changes nothing.
    Function,
    /// It gives a value and has a global effect.
    Action { must_use: bool },
    /// It gives no value.
    Statement,
    /// It is a statement, or the whole condition of a loop.
    LoopCondition,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum FirstArgument {
    Value,
    /// The name of a type, a puppet, a group, a queue or a reduction, which is not evaluated.
    Name,
    FormatString,
}

/// The method call that also means the built-in in a Rust workflow.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum RustMethod {
    /// A method of the same name on the first argument, with this many more arguments.
    OfValue(usize),
    /// This method on a puppet.
    OfPuppet(&'static str),
}

/// The types of the arguments and of the result.
#[derive(Clone, Copy)]
pub enum Signature {
    /// From a number to one of the same type.
    Number,
    /// From a float to one of the same type. An integer literal counts as an `f64`.
    Float,
    /// From an array of numbers to one number of its element type.
    Reduction,
    /// From the name of a type and a string to a value of that type.
    OfNamedType,
    /// The function returns the types of the parameters and that of the result.
    Fixed(fn() -> (Vec<Type>, Type)),
}

/// The function that generated code calls with the arguments.
#[derive(Clone, Copy)]
pub struct Code {
    pub function: &'static str,
    /// It is a method of the result's type, and not a free function of the runtime.
    pub is_method: bool,
    /// It returns an `Outcome`.
    pub is_fallible: bool,
}

impl Builtin {
    pub fn named(name: &str) -> Option<Self> {
        Self::ALL.iter().copied().find(|builtin| builtin.name() == name)
    }

    pub fn name(self) -> &'static str {
        self.definition().name
    }

    /// Whether it gives a value and has a global effect.
    pub fn is_action(self) -> bool {
        matches!(self.definition().class, Class::Action { .. })
    }
}

const fn row(name: &'static str, usage: &'static str, class: Class) -> Definition {
    Definition {
        name,
        usage,
        class,
        first_argument: FirstArgument::Value,
        placeholders: 0,
        is_common_word: false,
        rust_method: None,
        digest: None,
        implementation: None,
    }
}

const fn function(name: &'static str, usage: &'static str) -> Definition {
    row(name, usage, Class::Function)
}

/// A function that becomes an operation of the plan, and so needs a spelling for digests.
const fn operation(name: &'static str, usage: &'static str, digest: &'static str) -> Definition {
    Definition { digest: Some(digest), ..function(name, usage) }
}

/// An operation from a float to one of the same type, which is this `method` in Rust.
const fn of_float(name: &'static str, usage: &'static str, method: &'static str) -> Definition {
    operation(name, usage, name).common_word().defined(Signature::Float, Code::method(method))
}

const fn action(name: &'static str, usage: &'static str) -> Definition {
    row(name, usage, Class::Action { must_use: true })
}

const fn statement(name: &'static str, usage: &'static str) -> Definition {
    row(name, usage, Class::Statement)
}

impl Definition {
    const fn defined(self, signature: Signature, code: Code) -> Self {
        Self { implementation: Some((signature, code)), ..self }
    }

    const fn may_discard(self) -> Self {
        Self { class: Class::Action { must_use: false }, ..self }
    }

    const fn placeholders(self, placeholders: usize) -> Self {
        Self { placeholders, ..self }
    }

    const fn common_word(self) -> Self {
        Self { is_common_word: true, ..self }
    }

    const fn takes_name(self) -> Self {
        Self { first_argument: FirstArgument::Name, ..self }
    }

    const fn takes_format(self) -> Self {
        Self { first_argument: FirstArgument::FormatString, ..self }
    }

    const fn method(self, arguments: usize) -> Self {
        Self { rust_method: Some(RustMethod::OfValue(arguments)), ..self }
    }

    const fn puppet_method(self, name: &'static str) -> Self {
        Self { rust_method: Some(RustMethod::OfPuppet(name)), ..self }
    }
}

impl Code {
    const fn method(function: &'static str) -> Self {
        Self { function, is_method: true, is_fallible: false }
    }

    const fn runtime(function: &'static str) -> Self {
        Self { function, is_method: false, is_fallible: false }
    }

    const fn fallible(self) -> Self {
        Self { is_fallible: true, ..self }
    }
}
