"""Gives each run of a script its own modules, except for those that are shared.

The shared modules are the standard library, the packages whose state `henson_settings` keeps apart,
and whatever those import. A compiled module cannot be loaded afresh, so one that is not shared may
be imported by only one run.
"""

from __future__ import annotations

import builtins
import contextlib
import importlib
import os
import sys
from collections.abc import Iterable, Iterator
from importlib.machinery import ExtensionFileLoader, FileFinder, ModuleSpec
from types import FrameType, ModuleType
from typing import Any

import henson_settings

_host: Any = sys.modules["_henson"]
STANDARD = os.path.dirname(os.__file__) + os.sep

# The shared packages that are not in the standard library.
packages = {"numpy", "scipy", "mpi4py", "matplotlib", "mpl_toolkits", "h5py"}
# The top-level names of the other shared modules.
standard = {"cython_runtime"}
# The entries of `sys.modules` that are known to be shared.
settled: set[str] = set()
# The files of compiled modules that some run has imported without sharing them.
compiled: set[str | None] = set()
# Modules of past runs that compiled code may still use.
retired: list[Any] = []


def top(name: str) -> str:
    return name.partition(".")[0]


def is_shared(name: str) -> bool:
    return top(name) in packages or top(name) in standard or name.startswith("_cython")


def is_installed(file: str) -> bool:
    return "site-packages" in file or "dist-packages" in file


def importer() -> str:
    """Return the name of the module that is running an `import`."""
    frame: FrameType | None = sys._getframe(2)
    while frame and top(frame.f_globals.get("__name__", "")) in ("importlib", "_frozen_importlib"):
        frame = frame.f_back
    return str(frame.f_globals.get("__name__", "")) if frame else ""


def load(spec: ModuleSpec) -> Any:
    """Replaces the function of `importlib` that creates a module and runs its code."""
    name, file = spec.name, spec.origin or ""
    if is_installed(file):
        if top(importer()) in packages and name == top(name):
            packages.add(name)
    elif name == top(name) and (file in ("built-in", "frozen") or file.startswith(STANDARD)):
        standard.add(name)
    is_compiled = isinstance(spec.loader, ExtensionFileLoader)
    if is_compiled and file in compiled:
        raise RuntimeError(
            f"`{top(name)}` has compiled code, which keeps its state from another script or an "
            "earlier run in this process. Run this script as an ensemble's member, or set "
            f'`globals = "keep"`; or, if that state does no harm, call `pyhenson.share("{top(name)}")` '
            "in each script before it is imported"
        )
    module = original_load(spec)
    if is_shared(name):
        henson_settings.note(name, module)
    elif is_compiled:
        compiled.add(file)
    return module


def fill_cache(finder: FileFinder) -> None:
    """Replace the step of an import that lists a folder.

    The journal sees the modules that are found. The folder's other names change no result.
    """
    _host.unwatched(lambda: original_fill_cache(finder))


def start() -> None:
    """Share all that has been imported so far, and watch the imports to come."""
    settled.update(sys.modules.keys() - {"__main__"})
    standard.update(map(top, settled))
    for name in settled:
        henson_settings.note(name, sys.modules[name])
    bootstrap._load_unlocked = load
    file_finder._fill_cache = fill_cache


class Modules:
    """One script's own modules. They are in `sys.modules` only while the script is installed."""

    def __init__(self, folder: str, listed: Iterable[str]) -> None:
        # A file beside the script takes precedence over a module that another script imported.
        names = ["__main__", *listed]
        with contextlib.suppress(OSError):
            files = _host.unwatched(lambda: os.listdir(folder))
            beside = (file[:-3] for file in files if file.endswith(".py"))
            names += (name for name in beside if name not in preloaded)
        self.held: dict[str, Any] = dict.fromkeys(names)

    def is_own(self, name: str) -> bool:
        return name in self.held or not is_shared(name)

    def share(self, name: str) -> None:
        packages.add(top(name))
        for own in [each for each in self.held if top(each) == top(name)]:
            del self.held[own]

    def claim(self) -> None:
        """Add the modules that the script has imported since it was installed."""
        for name in sys.modules.keys() - settled - self.held.keys():
            # A compiled module may also add itself under a short name, which hides its package.
            spec = getattr(sys.modules[name], "__dict__", {}).get("__spec__")
            if is_shared(name) or (spec and is_shared(spec.name)):
                settled.add(name)
            else:
                self.held[name] = None

    def exchange(self) -> None:
        """Swap these modules with their namesakes in `sys.modules`. A second call swaps back."""
        for name, module in self.held.items():
            self.held[name] = sys.modules.pop(name, None)
            if module is not None:
                sys.modules[name] = module

    def namespaces(self) -> Iterator[dict[str, Any]]:
        """Yield the globals of the script and of its Python files outside installed packages."""
        for name in self.held:
            variables = getattr(sys.modules.get(name), "__dict__", {})
            file = variables.get("__file__") or ""
            if name == "__main__" or (file.endswith(".py") and not is_installed(file)):
                yield variables

    def named(self) -> Iterator[ModuleType]:
        """Yield the modules that the script's variables refer to."""
        yield from (sys, builtins)
        for variables in self.namespaces():
            yield from (value for value in list(variables.values()) if type(value) is ModuleType)

    def forget(self) -> None:
        """Drop the installed script's variables, so that its files are closed, and then its modules."""
        self.claim()
        for variables in list(self.namespaces()):
            # The newest go first, so that their destructors still find the older ones.
            while variables:
                variables.popitem()
        modules = [sys.modules.pop(name, None) for name in self.held]
        if any(getattr(each, "__dict__", {}).get("__file__") in compiled for each in modules):
            retired.append(modules)


bootstrap: Any = importlib._bootstrap
original_load = bootstrap._load_unlocked
file_finder: Any = FileFinder
original_fill_cache = file_finder._fill_cache
# The modules that are imported before any script starts.
preloaded = frozenset(sys.modules)
