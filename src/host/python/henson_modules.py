"""Gives each run of a script its own modules, but for those that are shared.

The standard library is shared, with the packages whose state `henson_settings` keeps apart, and
what those import. Compiled code cannot be loaded anew, so a second run that wants any other is refused.
"""

from __future__ import annotations

import builtins
import contextlib
import importlib
import os
import sys
from collections.abc import Iterable, Iterator
from importlib.machinery import ExtensionFileLoader, ModuleSpec
from types import FrameType, ModuleType
from typing import Any

import henson_settings

STANDARD = os.path.dirname(os.__file__) + os.sep

# The shared packages that are not in the standard library.
packages = {"numpy", "scipy", "mpi4py", "matplotlib", "mpl_toolkits", "h5py"}
# The top-level names of all else that is shared.
standard = {"cython_runtime"}
# The entries of `sys.modules` that are known to be shared.
settled: set[str] = set()
# The files of compiled modules that some run has had for its own.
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
    """The name of the module whose code is importing."""
    frame: FrameType | None = sys._getframe(2)
    while frame and top(frame.f_globals.get("__name__", "")) in ("importlib", "_frozen_importlib"):
        frame = frame.f_back
    return str(frame.f_globals.get("__name__", "")) if frame else ""


def load(spec: ModuleSpec) -> Any:
    """Comes in place of the step of an import that makes and runs a module."""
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
    module = load_plainly(spec)
    if is_shared(name):
        henson_settings.note(name, module)
    elif is_compiled:
        compiled.add(file)
    return module


def start() -> None:
    """Share all that has been imported so far, and watch the imports to come."""
    settled.update(sys.modules.keys() - {"__main__"})
    standard.update(map(top, settled))
    for name in settled:
        henson_settings.note(name, sys.modules[name])
    bootstrap._load_unlocked = load


class Modules:
    """One script's own. While it is not installed, they are out of `sys.modules`."""

    def __init__(self, folder: str, listed: Iterable[str]) -> None:
        # A file beside the script goes before a module that another script has imported.
        names = ["__main__", *listed]
        with contextlib.suppress(OSError):
            beside = (file[:-3] for file in os.listdir(folder) if file.endswith(".py"))
            names += (name for name in beside if name not in first)
        self.held: dict[str, Any] = dict.fromkeys(names)

    def is_own(self, name: str) -> bool:
        return name in self.held or not is_shared(name)

    def share(self, name: str) -> None:
        packages.add(top(name))
        for own in [each for each in self.held if top(each) == top(name)]:
            del self.held[own]

    def claim(self) -> None:
        """Add those that the script has imported since it was installed."""
        for name in sys.modules.keys() - settled - self.held.keys():
            # Compiled modules also enter themselves under short names.
            spec = getattr(sys.modules[name], "__dict__", {}).get("__spec__")
            if is_shared(name) or (spec and is_shared(spec.name)):
                settled.add(name)
            else:
                self.held[name] = None

    def exchange(self) -> None:
        """Swap them with those of `sys.modules`; a second call swaps back."""
        for name, module in self.held.items():
            self.held[name] = sys.modules.pop(name, None)
            if module is not None:
                sys.modules[name] = module

    def users(self) -> Iterator[dict[str, Any]]:
        """The variables of the script and of the Python files that are no installed package's."""
        for name in self.held:
            variables = getattr(sys.modules.get(name), "__dict__", {})
            file = variables.get("__file__") or ""
            if name == "__main__" or (file.endswith(".py") and not is_installed(file)):
                yield variables

    def named(self) -> Iterator[ModuleType]:
        """The modules that the script can be seen to use."""
        yield from (sys, builtins)
        for variables in self.users():
            yield from (value for value in list(variables.values()) if type(value) is ModuleType)

    def forget(self) -> None:
        """Drop the installed script's variables, so that its files are closed, and then its modules."""
        self.claim()
        for variables in list(self.users()):
            # The latest first, while what their destructors use is still there.
            while variables:
                variables.popitem()
        modules = [sys.modules.pop(name, None) for name in self.held]
        if any(getattr(each, "__dict__", {}).get("__file__") in compiled for each in modules):
            retired.append(modules)


bootstrap: Any = importlib._bootstrap
load_plainly = bootstrap._load_unlocked
# What is imported by the time that a script starts.
first = frozenset(sys.modules)
