"""Runs scripts as puppets. They share one interpreter, and each sees itself as its main program."""

from __future__ import annotations

import atexit
import contextlib
import gc
import io
import json
import linecache
import os
import signal
import sys
import threading  # noqa: F401 - Its first import must be on the thread state that lasts.
import traceback
from collections.abc import Callable, Sequence
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader
from importlib.util import spec_from_file_location
from types import CodeType, ModuleType
from typing import Any

import pyhenson

_host: Any = sys.modules["_henson"]


class Source(SourceFileLoader):
    """A file that the executable holds."""

    def __init__(self, path: bytes, text: bytes) -> None:
        file = os.fsdecode(path)
        super().__init__(os.path.splitext(os.path.basename(file))[0], file)
        self.code = compile(text, file, "exec", dont_inherit=True)
        # With no date, tracebacks show these lines whatever has become of the file.
        lines = text.decode(errors="replace").splitlines(keepends=True)
        linecache.cache[file] = (len(text), None, lines, file)

    def get_code(self, fullname: str) -> CodeType:
        return self.code


class Puppet:
    """What a process of its own would hold for a script."""

    def __init__(self, setup: dict[str, Any], files: Sequence[bytes]) -> None:
        self.script, *others = (Source(*files[at : at + 2]) for at in range(0, len(files), 2))
        self.sources = {source.name: source for source in others}
        self.keeps_globals: bool = setup["keeps_globals"]
        self.mpi: str | None = setup["mpi"]
        self.is_abandoned = False
        self.argv: list[str] = []
        self.path = [os.path.dirname(self.script.path), *sys.path]
        self.streams = (sys.stdout, sys.stderr)
        self.modules: dict[str, ModuleType | None] = dict.fromkeys(["__main__", *self.sources])
        self.at_exit = contextlib.ExitStack()
        pyhenson._declared.update(setup["types"])
        pyhenson._views.clear()

    def exchange(self) -> None:
        """Swap what the interpreter holds for what the puppet holds; a second call swaps back."""
        sys.argv, self.argv = self.argv, sys.argv
        sys.path, self.path = self.path, sys.path
        (sys.stdout, sys.stderr), self.streams = self.streams, (sys.stdout, sys.stderr)
        for name, module in self.modules.items():
            self.modules[name] = sys.modules.pop(name, None)
            if module is not None:
                sys.modules[name] = module

    def run(self, arguments: Sequence[bytes], has_run: bool) -> int | str:
        """The script's exit code, or the traceback of its exception."""
        self.is_abandoned = False
        self.argv = [self.script.path, *map(os.fsdecode, arguments[1:])]
        if not has_run:
            self.forget()
            self.modules["__main__"] = ModuleType("__main__")
        files = count_files()
        install(self)
        try:
            return self.execute()
        finally:
            flush()
            install(None)
            if not self.keeps_globals:
                self.forget()
                if count_files() > files:
                    flush_files()

    def execute(self) -> int | str:
        variables = sys.modules["__main__"].__dict__
        variables["__file__"] = self.script.path
        try:
            with self.at_exit:
                exec(self.script.code, variables)  # noqa: S102
        except SystemExit as end:
            if end.code is None or isinstance(end.code, int):
                return end.code or 0
            print(end.code, file=sys.stderr)
            return 1
        except BaseException as error:  # noqa: BLE001
            report = traceback.TracebackException.from_exception(error)
            report.stack[:] = [frame for frame in report.stack if frame.filename not in OUR_FILES]
            return "".join(report.format()).rstrip()
        return 0

    def forget(self) -> None:
        """Drop the script's variables, so that its files are closed."""
        for module in filter(None, self.modules.values()):
            # The latest first, while what their destructors use is still there.
            variables = vars(module)
            while variables:
                variables.popitem()
        self.modules = dict.fromkeys(self.modules)


class Finder:
    """Finds the running puppet's own modules, and keeps mpi4py to the executable's MPI."""

    def find_spec(
        self, name: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        if current and name in current.sources:
            source = current.sources[name]
            return spec_from_file_location(name, source.path, loader=source)
        if current and current.mpi and name == "mpi4py.MPI":
            prepare_mpi4py(current.mpi, PathFinder.find_spec(name, path))
        return None


def install(puppet: Puppet | None) -> None:
    """Give the interpreter to `puppet`, which keeps it while suspended until another needs it."""
    global current
    for each in filter(None, (current, puppet)):
        each.exchange()
    current = puppet


def prepare_mpi4py(mpi: str, spec: ModuleSpec | None) -> None:
    # It would turn the group's MPI errors into return codes, which other puppets do not check.
    sys.modules["mpi4py"].rc.errors = "default"
    # Its wheels have a module for each MPI.
    os.environ.setdefault("MPI4PY_MPIABI", mpi)
    if spec and spec.origin:
        with open(spec.origin, "rb") as file:
            own = "openmpi" if b"ompi_mpi_comm_world" in file.read() else "mpich"
        if own != mpi:
            raise ImportError(
                f"the mpi4py of {sys.executable} was built for another MPI than the workflow: "
                f"build with `--mpi {own}`, or choose another Python with `--python`"
            )


def flush() -> None:
    for stream in (sys.stdout, sys.stderr):
        if stream and not getattr(stream, "closed", False):
            stream.flush()


def count_files() -> int:
    return len(os.listdir("/proc/self/fd"))


def flush_files() -> None:
    """Flush the files that cycles of references keep open. The collector may close them unflushed."""
    for each in gc.get_objects():
        if type(each) in (io.TextIOWrapper, io.BufferedWriter, io.BufferedRandom):
            with contextlib.suppress(OSError, ValueError):
                each.flush()
    gc.collect()


def register(handler: Callable[..., object], /, *arguments: Any, **named: Any) -> object:
    """`atexit.register`. A script that starts fresh has its handlers run when it ends."""
    caller = sys._getframe(1).f_globals.get("__name__")
    if current and not current.keeps_globals and caller in current.modules:
        current.at_exit.callback(handler, *arguments, **named)
        return handler
    return register_for_good(handler, *arguments, **named)


def yield_() -> None:
    puppet = current
    if not puppet or not _host.is_own_thread():
        raise RuntimeError("only a puppet's own thread may yield")
    flush()
    try:
        _host.suspend(puppet.is_abandoned)
    except SystemExit:
        puppet.is_abandoned = True
        raise
    finally:
        if current is not puppet:
            install(puppet)


def run(parts: Sequence[bytes], arguments: Sequence[bytes], has_run: bool) -> int | str:
    """Run the puppet that the build describes in `parts`: its setup, then each file's path and text."""
    install(None)
    if parts[0] not in puppets:
        puppets[parts[0]] = Puppet(json.loads(parts[0]), parts[1:])
    return puppets[parts[0]].run(arguments, has_run)


OUR_FILES = (run.__code__.co_filename, pyhenson.get.__code__.co_filename)
puppets: dict[bytes, Puppet] = {}
current: Puppet | None = None

_host.yield_ = yield_
register_for_good, atexit.register = atexit.register, register  # type: ignore[assignment]
sys.meta_path.insert(0, Finder())
# Whole lines, as the other languages write them.
sys.stdout.reconfigure(line_buffering=True, write_through=False)  # type: ignore[union-attr]
# Python would take the interrupt for itself, and see it only when a script next runs.
if signal.getsignal(signal.SIGINT) is signal.default_int_handler:
    signal.signal(signal.SIGINT, signal.SIG_DFL)
