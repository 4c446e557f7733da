"""Calls functions as steps. All steps share their modules, which are kept apart from any puppet's."""

from __future__ import annotations

import importlib
import io
import json
import os
import struct
import sys
from collections.abc import Sequence
from importlib.machinery import ModuleSpec
from typing import Any

import henson_ending as ending
import henson_modules
import henson_puppets as puppets
import henson_views
import pyhenson

_host: Any = sys.modules["_henson"]

# How `struct` packs a Python number as a workflow's type.
PLAIN = {(bool, "bool"): "?", (float, "f64"): "d", (int, "f64"): "d", (int, "i64"): "q"}


class OrderedStream(io.RawIOBase):
    """A standard stream whose text appears in the workflow's order."""

    def __init__(self, descriptor: int) -> None:
        self.descriptor = descriptor
        self.name = "<stderr>" if descriptor == 2 else "<stdout>"

    def writable(self) -> bool:
        return True

    def fileno(self) -> int:
        return self.descriptor

    def write(self, text: Any) -> int:
        _host.print(self.descriptor, bytes(text))
        return len(text)


def start(parts: Sequence[bytes]) -> puppets.Puppet:
    """Make the state that all steps share: that of a script which is empty, and lists theirs."""
    setup, *files = parts
    shared = puppets.Puppet(json.loads(setup), [files[0], b"", *files])
    shared.start_afresh()
    shared.process = os.getpid()
    sys.path[:1] = dict.fromkeys(os.path.dirname(os.fsdecode(path)) for path in files[::2])
    sys.stdout, sys.stderr = (
        io.TextIOWrapper(OrderedStream(number), "utf-8", "backslashreplace", line_buffering=True)
        for number in (1, 2)
    )
    henson_modules.bootstrap._load_unlocked = load
    return shared


def load(spec: ModuleSpec) -> Any:
    """Load a module. Only one call imports it, but all later ones depend on the files that it reads."""
    if puppets.current is not steps:
        return henson_modules.load(spec)
    return _host.lasting(lambda: henson_modules.load(spec))


def argument(name: str, value: Any) -> Any:
    """Return what the function gets. An array comes as its descriptor, and whether it is an output."""
    if not isinstance(value, tuple):
        return value
    descriptor, is_output = value
    loaded = pyhenson._Loaded(name, descriptor, None)
    pyhenson._seen[id(loaded.root)] = loaded
    view = loaded.array.view()
    view.flags.writeable = is_output
    return view


def converted(value: Any, element: str, dimensions: int) -> Any:
    """Return a result as the runtime takes it, if nothing but a float's precision is lost."""
    if element == "str":
        texts = [value] if isinstance(value, (str, os.PathLike)) else list(value)
        if not all(isinstance(each, (str, os.PathLike)) for each in texts):
            raise TypeError("not all of it is text")
        if isinstance(value, (str, os.PathLike)) != (dimensions == 0):
            raise TypeError("one is a list, and the other is not")
        return [os.fspath(each) for each in texts]
    # A script that passes only numbers does not need NumPy.
    if dimensions == 0 and (letter := PLAIN.get((type(value), element))):
        return ((), struct.pack(letter, value))
    if dimensions == 1 and type(value) is list and element in ("f64", "i64"):
        letters = {PLAIN.get((type(each), element), "") for each in value}
        if all(letters):
            return ((len(value),), struct.pack("".join(letters) * len(value), *value))
    import numpy as np

    given = np.asarray(value)
    wanted = np.dtype(pyhenson._NUMPY_NAMES[pyhenson._CODES[element]])
    if given.ndim != dimensions:
        raise TypeError(f"it has {given.ndim} dimensions")
    is_integers = given.dtype.kind in "iu" and wanted.kind in "iu"
    if given.size and not is_integers and not np.can_cast(given.dtype, wanted, "same_kind"):
        raise TypeError(f"it holds {given.dtype}")
    array = given.astype(wanted, order="C", copy=False)
    if is_integers and not np.array_equal(array, given):
        raise TypeError("it does not fit")
    return (array.shape, array.tobytes())


def results_of(returned: Any, declared: Sequence[tuple[str, int]], has_outputs: bool) -> list[Any]:
    if not declared:
        is_new_array = (
            hasattr(returned, "ndim") and returned.ndim and not pyhenson._loaded_under(returned)
        )
        if has_outputs and is_new_array:
            raise TypeError(
                "it returned a new array, but an output is written in place, as in `y[:] = …`"
            )
        return []
    values = [returned] if len(declared) == 1 or not hasattr(returned, "__len__") else returned
    if len(values) != len(declared):
        raise TypeError(
            f"the step has {len(declared)} results, and the function returned {len(values)}"
        )
    found = []
    for value, (element, dimensions) in zip(values, declared):
        try:
            found.append(converted(value, element, dimensions))
        except (TypeError, ValueError, struct.error) as error:
            shown = f"[{element}]" if dimensions else element
            raise TypeError(f"it returned {value!r:.80} for `{shown}`: {error}") from None
    return found


def call(
    parts: Sequence[bytes],
    function: tuple[str, str],
    arguments: Sequence[tuple[str, Any]],
    declared: Sequence[tuple[str, int]],
) -> list[Any] | str:
    """Call a module's function, and return its results or else why it has failed."""
    global steps
    steps = steps or start(parts)
    puppets.install(steps)
    results: list[Any] = []

    def run() -> None:
        routine = getattr(importlib.import_module(function[0]), function[1])
        has_outputs = any(isinstance(value, tuple) and value[1] for _, value in arguments)
        returned = routine(*(argument(*each) for each in arguments))
        results.append(results_of(returned, declared, has_outputs))

    outcome = puppets.outcome(run)
    if os.getpid() != steps.process:
        steps.end_child(outcome)
    module = vars(sys.modules.get(function[0], steps))
    ended = puppets.outcome(lambda: henson_views.end(None, module))
    outcome = outcome or ended
    pyhenson._seen.clear()
    ending.flush_streams()
    ending.flush_files(steps.files)
    if isinstance(outcome, str):
        return f"it raised an exception\n{outcome}"
    return results[0] if results else f"it called `exit` with {outcome}, and returned nothing"


def end() -> None:
    """Run the steps' `atexit` handlers, and close their files."""
    if steps:
        steps.end()


steps: puppets.Puppet | None = None
# This module is loaded after the shared ones were listed, and no script may take it for its own.
henson_modules.settled.add(__name__)
