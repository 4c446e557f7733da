"""Ends a script's views of arrays when it yields, since their memory then changes or goes.

A view cannot be taken back, so each reference to one is replaced by an object that refuses every
use. All views of an array refer to one root, whose reference count shows whether any is left.
"""

from __future__ import annotations

import contextlib
import gc
import sys
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from types import (
    CellType,
    FrameType,
    FunctionType,
    GeneratorType,
    MemberDescriptorType,
    ModuleType,
)
from typing import Any, NoReturn

import pyhenson

_CO_OPTIMIZED = 1
_OPERATORS = "add sub mul matmul truediv floordiv mod divmod pow lshift rshift and or xor"
_METHODS = (
    "getattr getitem setitem len iter contains array bool int float index repr str format "
    "eq ne lt le gt ge neg pos abs invert reduce_ex"
)


# The views that local variables hold, by their identities, each with the number of those variables.
in_locals: dict[int, list[Any]] = {}


class Ended:
    """Takes the place of a view that has ended, and raises an error on every use."""

    __slots__ = ("_name",)

    def __init__(self, name: str) -> None:
        self._name = name

    def _refuse(self, *_: Any, **__: Any) -> NoReturn:
        raise RuntimeError(
            f"this view of `{self._name}` ended when the script last yielded or returned; "
            "`get` it again, or keep a `.copy()` of it"
        )


for _method in _METHODS.split() + [
    side + name for name in _OPERATORS.split() for side in ("", "r")
]:
    setattr(Ended, f"__{_method}__", Ended._refuse)


def is_ours(frame: FrameType) -> bool:
    return frame.f_code.co_filename.startswith(("<henson", "<pyhenson"))


def is_held() -> bool:
    return any(map(pyhenson._Loaded.is_held, pyhenson._seen.values()))


def replacement(value: Any) -> Any:
    """Return `value` with each view of a loaded array replaced, or itself if it has none."""
    kind = type(value)
    if issubclass(kind, tuple):
        items = [replacement(item) for item in value]
        is_same = all(new is old for new, old in zip(items, value))
        return value if is_same else tuple.__new__(kind, items)
    if kind is memoryview or issubclass(kind, sys.modules["numpy"].ndarray):
        loaded = pyhenson._loaded_under(value)
        return Ended(loaded.name) if loaded else value
    return value


def replace(items: Iterable[tuple[Any, Any]], put: Callable[[Any, Any], object]) -> bool:
    """Replace the views among `items`, and tell whether there were any."""
    changes = [(key, new) for key, old in list(items) if (new := replacement(old)) is not old]
    for key, new in changes:
        put(key, new)
    return bool(changes)


def note_locals(values: Iterable[Any]) -> None:
    """Note the views in local variables, which from Python 3.14 on cannot be replaced."""
    for value in values:
        if issubclass(type(value), tuple):
            note_locals(value)
        elif replacement(value) is value:
            continue
        elif type(value) is memoryview:
            with contextlib.suppress(BufferError):
                value.release()
        else:
            in_locals.setdefault(id(value), [value, 0])[1] += 1


def detach_locals() -> None:
    """Give its own copy of the elements to each view that only local variables hold."""
    array, unused = sys.modules["numpy"].ndarray, [object()]
    for key, entry in list(in_locals.items()):
        if sys.getrefcount(entry[0]) - sys.getrefcount(unused[0]) <= entry[1]:
            array.__setstate__(entry[0], array.__reduce__(entry[0])[2])
            entry[0].flags.writeable = False
            del in_locals[key]


def replace_in_frame(frame: FrameType) -> list[Any]:
    """Replace the views in the local variables of `frame`, and return their values."""
    variables = frame.f_locals
    if sys.version_info >= (3, 14) and not isinstance(variables, dict):
        note_locals(variables.values())
        return list(variables.values())
    has_changed = replace(variables.items(), variables.__setitem__)
    values = list(variables.values())
    # Before 3.13 this is a snapshot, which would also keep the variables alive.
    if frame.f_code.co_flags & _CO_OPTIMIZED and isinstance(variables, dict):
        if has_changed:
            import ctypes

            ctypes.pythonapi.PyFrame_LocalsToFast(ctypes.py_object(frame), 0)
        variables.clear()
    return values


def replace_in(holder: Any) -> list[Any]:
    """Replace the views that `holder` refers to, and return what it then refers to."""
    kind = type(holder)
    frame = holder.gi_frame if kind is GeneratorType else holder
    if type(frame) is FrameType:
        return [] if is_ours(frame) else [frame.f_globals, *replace_in_frame(frame)]
    if issubclass(kind, dict):
        replace(dict.items(holder), partial(dict.__setitem__, holder))
    elif kind is list or kind is deque:
        replace(enumerate(holder), holder.__setitem__)
    elif issubclass(kind, type):
        replace(vars(holder).items(), partial(setattr, holder))
    elif any(replacement(each) is not each for each in gc.get_referents(holder)):
        replace_attributes(holder)
    return gc.get_referents(holder)


def replace_attributes(holder: Any) -> None:
    members = (each for kind in type(holder).__mro__ for each in vars(kind).items())
    names = [name for name, member in members if type(member) is MemberDescriptorType]
    names += ["cell_contents"] if type(holder) is CellType else getattr(holder, "__dict__", ())
    for name in names:
        with contextlib.suppress(AttributeError, TypeError):
            value = object.__getattribute__(holder, name)
            replace([(name, value)], partial(object.__setattr__, holder))


def holders(values: Iterable[Any], skipped: tuple[type, ...]) -> Iterator[Any]:
    """Yield the values that may hold views. A tuple may be replaced, so its items stand for it."""
    for value in values:
        kind = type(value)
        if issubclass(kind, tuple):
            yield from holders(value, skipped)
        elif (kind in (dict, FrameType) or gc.is_tracked(value)) and not issubclass(kind, skipped):
            yield value


def search(level: list[Any], *skipped: type) -> None:
    """Replace views in all that `level` leads to, the nearest and smallest first, until none is left."""
    visited = {id(pyhenson._views), id(pyhenson._seen), id(in_locals), *map(id, in_locals.values())}
    skipped += (pyhenson._Loaded, memoryview, sys.modules["numpy"].ndarray)

    # A class is visited before its dictionary, which only `setattr` may change.
    def size(holder: Any) -> int:
        return len(holder) if type(holder) in (dict, list) else -issubclass(type(holder), type)

    while level:
        near = {id(each): each for each in holders(level, skipped) if id(each) not in visited}
        visited.update(near)
        level.clear()
        for holder in sorted(near.values(), key=size):
            level += holders(replace_in(holder), skipped)
            if in_locals:
                detach_locals()
            if not is_held():
                return


def end(frame: FrameType | None, variables: dict[str, Any]) -> None:
    """End every view. Most are in `variables`, or in those of `frame` and its callers."""
    if is_held():
        replace(variables.items(), variables.__setitem__)
        if is_held():
            end_the_rest(frame, variables)
    pyhenson._seen.clear()


def end_the_rest(frame: FrameType | None, variables: dict[str, Any]) -> None:
    start: list[Any] = [variables]
    while frame:
        start.append(frame)
        frame = frame.f_back
    search(start, type, ModuleType, FunctionType)
    if is_held():
        gc.collect()
    if is_held():
        search(gc.get_objects())
    in_locals.clear()
    for loaded in filter(pyhenson._Loaded.is_held, pyhenson._seen.values()):
        raise RuntimeError(
            f"something still holds a view of `{loaded.name}`, whose memory is about to change; "
            "delete that first, or give it a `.copy()`"
        )
