"""What a puppet written in Python calls.

Run by itself, outside any workflow, a script still works: yields and saves do nothing, and
loads give None.
"""

from __future__ import annotations

import functools
import sys
from collections.abc import Sequence
from types import SimpleNamespace
from typing import Any, NamedTuple

# The runtime's calls, which are there only inside a workflow.
_host: Any = sys.modules.get("_henson")

# The runtime's element types, each with its code, its name in workflows and its name in NumPy.
_ELEMENT_TYPES: list[tuple[int, str, str]] = _host.element_types() if _host else []
# The code for each of those names. Where several types share a NumPy name, the first one has it.
_CODES = {name: code for code, *names in reversed(_ELEMENT_TYPES) for name in names}
_NUMPY_NAMES = {code: numpy for code, _, numpy in _ELEMENT_TYPES}

# The element types that the workflow's `reads` and `writes` give to names.
_declared: dict[str, str] = {}
# The arrays that are lent, by name and block. Each lives until Python replaces it.
_lent: dict[str, dict[int, Any]] = {}
# For each name, the array that was loaded last. It is kept because NumPy is slow to make a view.
_views: dict[str, _Loaded] = {}
# The arrays that have been loaded since the last yield, by the identity of their roots.
_seen: dict[int, _Loaded] = {}


class Place(NamedTuple):
    """Where a block lies in its field. The members are the keywords of `add`."""

    start: tuple[int, ...]
    whole: tuple[int, ...] | None
    block: int
    origin: tuple[float, ...] | None
    spacing: tuple[float, ...] | None


def _place(members: tuple[Any, ...]) -> Place:
    return Place._make(tuple(each) if isinstance(each, list) else each for each in members)


class _Loaded:
    """An array that the script has loaded. Every view that is made from it refers to its `root`."""

    __slots__ = ("array", "descriptor", "dtype", "name", "references", "root")

    def __init__(self, name: str, descriptor: tuple[Any, ...], dtype: Any) -> None:
        self.name = name
        self.descriptor = descriptor
        self.dtype = dtype
        self.array = _view(name, descriptor, dtype)
        self.root = self.array.base
        self.references = sys.getrefcount(self.root)

    def is_held(self) -> bool:
        return sys.getrefcount(self.root) > self.references


def _loaded_under(value: Any) -> _Loaded | None:
    """Return the loaded array that `value` is a view of, if there is one."""
    while value is not None and id(value) not in _seen:
        try:
            value = value.obj if type(value) is memoryview else getattr(value, "base", None)
        except ValueError:
            return None
    return _seen.get(id(value))


def active() -> bool:
    """Whether this script runs inside a workflow."""
    return _host is not None


def yield_() -> None:
    """Let the workflow go on, and return when it resumes this puppet."""
    if _host:
        _host.yield_()


def stop() -> bool:
    """Whether the workflow wants this puppet to finish."""
    return bool(_host and _host.stop())


def exists(name: str) -> bool:
    """Whether `name` has been saved, or is a queue."""
    return bool(_host and _host.exists(name))


def clear() -> None:
    """Forget every value and queue."""
    if _host:
        _host.clear()
        _lent.clear()
        _views.clear()


def create_queue(name: str) -> None:
    """Make `name` a queue: `add` then pushes, and `get` pops."""
    if _host:
        _host.create_queue(name)


def queue_empty(name: str) -> bool:
    """Whether the queue `name` is empty."""
    return bool(not _host or _host.queue_empty(name))


def share(package: str) -> None:
    """Let other scripts in this process, and later runs of this one, find `package` as it is left."""
    if _host:
        _host.share(package)


def add(
    name: str,
    value: Any,
    start: Sequence[int] | None = None,
    whole: Sequence[int] | None = None,
    block: int = 0,
    origin: Sequence[float] | None = None,
    spacing: Sequence[float] | None = None,
) -> None:
    """Save a number, a string or an array. A NumPy array is lent, not copied.

    With `start`, which is where its first cell lies in the whole, an array is a block of a field.
    """
    if not _host:
        return
    declared = _declared.get(name)
    if block or not (start is whole is origin is spacing is None):
        _add_array(name, value, declared, (start, whole, block, origin, spacing))
    elif isinstance(value, str):
        _host.save_text(name, value.encode(errors="surrogateescape"))
    elif isinstance(value, bool):
        _host.save_number(name, _CODES["bool"], value)
    elif isinstance(value, (int, float)) and declared in ("f32", "f64"):
        _host.save_number(name, _CODES[declared], value)
    elif isinstance(value, int):
        integer = "ptr" if declared == "ptr" else "i64" if value < 2**63 else "u64"
        _host.save_number(name, _CODES[integer], value)
    elif isinstance(value, float):
        _host.save_number(name, _CODES["f64"], value)
    else:
        _add_array(name, value, declared, None)


def _add_array(name: str, value: Any, declared: str | None, place: tuple[Any, ...] | None) -> None:
    import numpy as np

    is_list = isinstance(value, (list, tuple, range))
    array = np.asarray(value, _NUMPY_NAMES[_CODES[declared]] if declared and is_list else None)
    code = _code_of(array.dtype)
    if not code:
        types = ", ".join(dict.fromkeys(_NUMPY_NAMES.values()))
        raise TypeError(f"`{name}` is of type {array.dtype}; a workflow passes strings, {types}")
    if array.ndim == 0:
        if place:
            raise TypeError(f"`{name}` is a number, which has no place in a whole")
        _host.save_number(name, code, array.item())
        return
    address = array.__array_interface__["data"][0]
    descriptor = (address, code, array.itemsize, array.shape, array.strides)
    is_alone = _host.save_array(name, descriptor, place)
    if is_alone is None:
        return
    block = place[2] if place else 0
    lent = _lent.get(name, {})
    if lent.get(block) is not array or (is_alone and len(lent) > 1):
        # A view keeps the dictionary that it found, so no entry of that may be replaced.
        lent = _lent[name] = {} if is_alone else dict(lent) if block in lent else lent
        # A view ends at the next yield, so what is kept is the owner of its memory.
        loaded = _loaded_under(array)
        lent[block] = loaded.root.base if loaded else array
        _views.pop(name, None)


@functools.cache
def _code_of(dtype: Any) -> int | None:
    return _CODES.get(dtype.name) if dtype.isnative else None


def get(name: str, dtype: Any = None) -> Any:
    """Load a number or a string, or see an array in place until the next yield.

    Where C has saved only the size of an array's elements, their type is `dtype`, or the one in
    `reads` or `writes`.
    """
    if not _host:
        return None
    value, is_popped = _host.load(name)
    if isinstance(value, bytes):
        return value.decode(errors="surrogateescape")
    if not isinstance(value, tuple):
        return value
    if is_popped:
        return _view(name, value, dtype).copy()
    last = _views.get(name)
    if not last or last.descriptor != value or last.dtype is not dtype:
        last = _views[name] = _Loaded(name, value, dtype)
    _seen[id(last.root)] = last
    return last.array.view()


def place(name: str) -> Place | None:
    """The place of this rank's only block. An array starts at 0."""
    return _place(_host.place(name)) if _host else None


def blocks(name: str, dtype: Any = None) -> list[tuple[Any, Place]]:
    """See each of this rank's blocks as `get` would, with its place. An array is one block."""
    found, is_popped = _host.load_blocks(name) if _host else ([], False)

    def cells(descriptor: tuple[Any, ...]) -> Any:
        if is_popped:
            return _view(name, descriptor, dtype).copy()
        loaded = _Loaded(name, descriptor, dtype)
        _seen[id(loaded.root)] = loaded
        return loaded.array.view()

    return [(cells(descriptor), _place(members)) for descriptor, members in found]


def _view(name: str, descriptor: tuple[Any, ...], dtype: Any) -> Any:
    import numpy as np

    address, code, size, shape, strides = descriptor
    declared = _NUMPY_NAMES[_CODES[_declared[name]]] if _declared.get(name) else None
    saved = _NUMPY_NAMES.get(code)
    # Small integers often hold something else, such as plain bytes or half-precision floats.
    if saved in ("int8", "int16", "uint16") and (dtype is not None or declared == "uint8"):
        saved = None
    if dtype is None and not saved and not declared:
        raise TypeError(
            f"`{name}` has elements of {size} bytes, of no known type; give `get` their dtype, "
            "or save them by a pointer to their type"
        )
    dtype = np.dtype(saved or declared if dtype is None else dtype)
    if dtype.itemsize != size or dtype.hasobject or (saved and dtype != saved):
        raise TypeError(f"`{name}` has elements of {saved or f'{size} bytes'}, not of {dtype}")
    if 0 in shape:
        return np.empty(shape, dtype).view()
    view = {"version": 3, "typestr": f"V{size}", "data": (address, False)}
    view.update(shape=shape, strides=strides)
    # The view keeps alive an array that Python owns.
    return np.asarray(SimpleNamespace(__array_interface__=view, owner=_lent.get(name))).view(dtype)
