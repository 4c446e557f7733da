//! The names of the built-ins.

/// Those that give a value and have a global effect.
pub const ACTIONS: [&str; 7] =
    ["allreduce", "gather", "broadcast", "lines", "pop", "empty", "proceed"];
/// Those that only give a value.
pub const FUNCTIONS: [&str; 13] = [
    "len",
    "zeros",
    "copy",
    "concat",
    "min",
    "max",
    "abs",
    "sum",
    "sqrt",
    "status",
    "running",
    "total_time",
    "format",
];
/// Those that give none.
pub const STATEMENTS: [&str; 8] =
    ["print", "fail", "stop", "send", "send_async", "queue", "push", "skip"];
