//! What the symbols mean that a compiler generates, or that its libraries define.

/// A kind of symbol whose names depend on the compiler. One symbol may be of several kinds.
#[derive(Clone, Copy)]
pub enum SymbolKind {
    /// Anything in the Fortran library or in its intrinsic modules.
    FortranLibrary,
    /// A member of the Fortran module `henson`.
    HensonModule,
    /// A member of one of MPI's Fortran modules, in lower case.
    MpiModule,
    /// A call for any of Fortran's I/O statements.
    IoStatement,
    /// The call for Fortran's `open`.
    OpensUnit,
    /// The call for Fortran's `close`.
    ClosesUnit,
    /// A Fortran routine that works on files, other than by `read` and `write`.
    UsesFiles,
    /// A Fortran routine that uses the library's one random generator.
    UsesRandom,
    /// A Fortran routine that uses the environment or the working folder, or starts processes.
    UsesProcess,
    /// A Fortran routine whose effect on the process outlasts the call.
    KeepsState,
    ChangesFolder,
    ChangesUmask,
    /// A Fortran routine that reads or sets the floating-point environment.
    UsesFloatingPointEnvironment,
    /// A Fortran routine to which the compiler passes the caller's file name and line.
    TakesSourceLine,
    /// A Fortran routine whose state is all in the library's static data.
    HasOnlyStaticState,
    /// A call that the compiler makes for an OpenMP directive.
    OpenMpDirective,
    OpenMpTask,
    OpenMpCancel,
    /// A table for a derived type, which is in writable memory but never changes.
    TypeTable,
    /// A routine's own static variable.
    StaticLocal,
    /// The marker of an object that holds only code for link-time optimisation.
    LtoOnly,
}
