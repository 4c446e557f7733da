"""Runs scripts as puppets. They share one interpreter, and each sees itself as its main program."""

from __future__ import annotations

import atexit
import builtins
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
from functools import partial, update_wrapper
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader
from importlib.util import spec_from_file_location
from types import CodeType, ModuleType
from typing import Any, NoReturn
from weakref import WeakSet

import henson_ending as ending
import henson_modules
import henson_views
import pyhenson
from henson_settings import Settings

_host: Any = sys.modules["_henson"]


class Source(SourceFileLoader):
    """Loads a Python file that is built into the executable."""

    def __init__(self, path: bytes, text: bytes) -> None:
        file = os.fsdecode(path)
        super().__init__(os.path.splitext(os.path.basename(file))[0], file)
        self.code = compile(text, file, "exec", dont_inherit=True)
        # An entry with no date is never refreshed, so tracebacks work if the file changes or goes.
        lines = text.decode(errors="replace").splitlines(keepends=True)
        linecache.cache[file] = (len(text), None, lines, file)

    def get_code(self, fullname: str) -> CodeType:
        return self.code


class Puppet:
    """The state that a script would have if it ran in a process of its own."""

    def __init__(self, setup: dict[str, Any], files: Sequence[bytes]) -> None:
        self.script, *others = (Source(*files[at : at + 2]) for at in range(0, len(files), 2))
        self.sources = {source.name: source for source in others}
        self.keeps_globals: bool = setup["keeps_globals"]
        self.mpi: str | None = setup["mpi"]
        self.modules = henson_modules.Modules(os.path.dirname(self.script.path), self.sources)
        self.settings = Settings()
        self.variables: dict[str, Any] = {}
        # The modules that its variables referred to, noted just before those are dropped.
        self.named: list[ModuleType] = []
        self.at_exit: list[partial[object]] = []
        self.files: WeakSet[Any] = WeakSet()
        self.is_abandoned = False
        self.process = 0
        # The threads and child processes that it has started.
        self.workers: set[Any] = set()
        # While it is installed, the threads and child processes of all other scripts.
        self.others: set[Any] = set()
        # The file descriptors that were open when it started, or None once it has yielded.
        self.descriptors: set[str] | None = None
        pyhenson._declared.update(setup["types"])
        pyhenson._views.clear()

    def enter(self) -> None:
        self.modules.exchange()
        self.settings.enter()
        self.others = ending.workers() - self.workers

    def leave(self) -> None:
        self.workers = ending.workers() - self.others
        self.modules.claim()
        self.settings.leave(self.named or self.modules.named())
        self.modules.exchange()

    def start_afresh(self) -> None:
        install(None)
        self.settings = Settings()
        self.named = []
        self.descriptors = ending.descriptors()
        install(self)
        sys.modules["__main__"] = main = ModuleType("__main__")
        self.variables = vars(main)
        sys.path = [os.path.dirname(self.script.path), *sys.path]
        sys.path_importer_cache = dict(sys.path_importer_cache)
        sys.stdout, sys.stderr = reopened(sys.stdout), reopened(sys.stderr)

    def run(self, arguments: Sequence[bytes], has_run: bool) -> int | str:
        """Run the script, and return its exit code or the traceback of its exception."""
        if has_run:
            install(self)
        else:
            self.start_afresh()
        self.is_abandoned = False
        self.process = os.getpid()
        sys.argv = [self.script.path, *map(os.fsdecode, arguments[1:])]
        environment = vars(os.environ)["_data"]
        environment.clear()
        environment.update(entry.split(b"=", 1) for entry in _host.environment() if b"=" in entry)
        self.variables["__file__"] = self.script.path
        initialise_mpi4py()
        result = outcome(self.execute)
        if os.getpid() != self.process:
            self.end_child(result)
        if self.keeps_globals:
            ending.wait(self.others, has_ended=False)
            result = outcome(partial(henson_views.end, None, self.variables)) or result
            ending.flush_streams()
            ending.flush_files(self.files)
        return result

    def execute(self) -> None:
        exec(self.script.code, self.variables)  # noqa: S102

    def end(self) -> None:
        """Do what the end of a process would. A script that keeps its globals ends with the job."""
        install(self)
        ending.wait(self.others, has_ended=True)
        while self.at_exit:
            if isinstance(report := outcome(self.at_exit.pop()), str):
                print(report, file=sys.stderr)
        if "logging" in sys.modules:
            sys.modules["logging"].shutdown()
        ending.stop_daemons(self.others)
        ending.flush_streams()
        self.named = list(self.modules.named())
        self.modules.forget()
        # The garbage collector may close a file that is in a cycle without flushing it.
        ending.flush_files(self.files)
        if ending.descriptors() != self.descriptors:
            gc.collect()
        ending.flush_streams()
        install(None)
        self.settings = Settings()
        pyhenson._seen.clear()

    def end_child(self, result: int | str) -> NoReturn:
        """End a child that the script has forked, which must not go on with the workflow."""
        if isinstance(result, str):
            print(result, file=sys.stderr)
        self.end()
        original_exit(1 if isinstance(result, str) else result)


def outcome(code: Callable[[], object]) -> int | str:
    """Run `code` as a program, and return its exit code or the traceback of its exception."""
    try:
        code()
    except SystemExit as end:
        if end.code is None or isinstance(end.code, int):
            return end.code or 0
        print(end.code, file=sys.stderr)
        return 1
    except BaseException as error:  # noqa: BLE001
        report = traceback.TracebackException.from_exception(error)
        report.stack[:] = [each for each in report.stack if not each.filename.startswith(HIDDEN)]
        return "".join(report.format()).rstrip()
    return 0


def reopened(stream: Any) -> Any:
    """Return a line-buffered copy of a standard stream, which closes without affecting others."""
    return original_open(stream.fileno(), "w", 1, stream.encoding, stream.errors, closefd=False)


class Finder:
    """Finds the running puppet's own modules, and checks that mpi4py uses the executable's MPI."""

    def find_spec(
        self, name: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        if current and name in current.sources:
            source = current.sources[name]
            return spec_from_file_location(name, source.path, loader=source)
        if current and current.mpi and name == "mpi4py.MPI":
            prepare_mpi4py(current.mpi, PathFinder.find_spec(name, path))
        return None


class Open:
    """Replaces `open`, and notes which script has opened each writable file.

    Some classes keep `open` as an attribute, where a Python function would become a method.
    """

    def __init__(self) -> None:
        update_wrapper(self, original_open)

    def __call__(self, *arguments: Any, **named: Any) -> Any:
        file = original_open(*arguments, **named)
        if current and file.writable():
            current.files.add(file)
        return file


def install(puppet: Puppet | None) -> None:
    """Swap in the modules and settings of `puppet`. They stay until another script runs."""
    global current
    if current is not puppet:
        if current:
            current.leave()
        current = puppet
        if puppet:
            puppet.enter()


def initialise_mpi4py() -> None:
    """Initialise MPI for this start of the script, which mpi4py does only on its first import."""
    mpi = sys.modules.get("mpi4py.MPI")
    if mpi is None or mpi.Is_initialized():
        return
    options = sys.modules["mpi4py"].rc
    if options.initialize is not False:
        level = options.thread_level if options.threads else "single"
        mpi.Init_thread(getattr(mpi, f"THREAD_{level.upper()}"))


def prepare_mpi4py(mpi: str, spec: ModuleSpec | None) -> None:
    # The wheels of mpi4py have a module for each MPI, and this variable chooses one.
    os.environ.setdefault("MPI4PY_MPIABI", mpi)
    if spec and spec.origin:
        with open(spec.origin, "rb") as file:
            own = "openmpi" if b"ompi_mpi_comm_world" in file.read() else "mpich"
        if own != mpi:
            raise ImportError(
                f"the mpi4py of {sys.executable} was built for another MPI than the workflow: "
                f"build with `--mpi {own}`, or choose another Python with `--python`"
            )


def register(handler: Callable[..., object], /, *arguments: Any, **named: Any) -> object:
    """Replaces `atexit.register`, so that a script's own handlers run when it ends."""
    if current and current.modules.is_own(sys._getframe(1).f_globals.get("__name__", "")):
        current.at_exit.append(partial(handler, *arguments, **named))
        return handler
    return original_register(handler, *arguments, **named)


def unregister(handler: Callable[..., object], /) -> None:
    if current:
        current.at_exit = [each for each in current.at_exit if each.func != handler]
    original_unregister(handler)


def exit_at_once(status: int) -> NoReturn:
    """Replaces `os._exit`, which in the job's process would end every puppet with no error."""
    if not current or os.getpid() != current.process:
        original_exit(status)
    if not _host.is_own_thread():
        print("error: a script's thread called `os._exit`", file=sys.stderr, flush=True)
        original_exit(status or 1)
    current.at_exit.clear()
    raise SystemExit(status)


def yield_() -> None:
    puppet = current
    if not puppet or not _host.is_own_thread():
        raise RuntimeError("only a puppet's own thread may yield")
    if pyhenson._seen:
        henson_views.end(sys._getframe(), puppet.variables)
    ending.flush_streams()
    puppet.descriptors = None
    try:
        _host.suspend(puppet.is_abandoned)
    except SystemExit:
        puppet.is_abandoned = True
        raise
    finally:
        if current is not puppet:
            install(puppet)
            initialise_mpi4py()


def share(name: str) -> None:
    if current:
        current.modules.share(name)


def run(parts: Sequence[bytes], arguments: Sequence[bytes], has_run: bool) -> int | str:
    """Run the puppet that the build describes in `parts`: its setup, then each file's path and text."""
    if parts[0] not in puppets:
        puppets[parts[0]] = Puppet(json.loads(parts[0]), parts[1:])
    return puppets[parts[0]].run(arguments, has_run)


def end(setup: bytes) -> None:
    if setup in puppets:
        puppets[setup].end()


def flush() -> None:
    """Flush every script's files, when the process ends while some are suspended."""
    ending.flush_streams()
    for puppet in puppets.values():
        ending.flush_files(puppet.files)


# The files whose frames tracebacks leave out.
HIDDEN = ("<henson", "<pyhenson", "<frozen importlib")
puppets: dict[bytes, Puppet] = {}
current: Puppet | None = None

_host.yield_, _host.share = yield_, share
original_register, atexit.register = atexit.register, register  # type: ignore[assignment]
original_unregister, atexit.unregister = atexit.unregister, unregister
original_exit, os._exit = os._exit, exit_at_once
original_open = io.open
builtins.open = io.open = Open()
sys.meta_path.insert(0, Finder())
sys.stdout.reconfigure(line_buffering=True, write_through=False)  # type: ignore[union-attr]
# Python's own handler would swallow an interrupt until a script next runs.
if signal.getsignal(signal.SIGINT) is signal.default_int_handler:
    signal.signal(signal.SIGINT, signal.SIG_DFL)
henson_modules.start()
