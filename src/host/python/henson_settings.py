"""Keeps apart, for each script, the settings that it makes in shared modules."""

from __future__ import annotations

import operator
import sys
from collections.abc import Callable, Iterable
from types import ModuleType
from typing import Any, NamedTuple

ABSENT = object()


class Part(NamedTuple):
    """A part of a module's state, with the functions that read, write and reset it."""

    get: Callable[[], Any]
    put: Callable[[Any], object]
    # Gives the part the state that it has in a new process.
    reset: Callable[[], object]


def part(get: Callable[[], Any], put: Callable[[Any], object]) -> Part:
    """Make a part whose initial state is its present one."""
    initial = get()
    return Part(get, put, lambda: put(initial))


def contents(container: Any) -> Part:
    def put(items: Any) -> None:
        container.clear()
        (container.extend if isinstance(container, list) else container.update)(items)

    return part(container.copy, put)


def attribute(owner: Any, name: str) -> Part:
    return part(lambda: getattr(owner, name), lambda value: setattr(owner, name, value))


def of_warnings(warnings: Any) -> list[Part]:
    def put(filters: Any) -> None:
        warnings.resetwarnings()
        warnings.filters.extend(filters)

    return [part(lambda: list(warnings.filters), put)]


def of_logging(logging: Any) -> list[Part]:
    root, manager = logging.root, logging.root.manager

    def loggers() -> list[Any]:
        named = list(manager.loggerDict.values())
        return [root, *(each for each in named if isinstance(each, logging.Logger))]

    def get() -> dict[Any, Any]:
        return {
            each: (each.level, each.propagate, each.disabled, each.filters[:], each.handlers[:])
            for each in loggers()
        }

    def put(states: dict[Any, Any]) -> None:
        for each in loggers():
            # Packages add such a handler once, as they are imported.
            quiet = [one for one in each.handlers if type(one) is logging.NullHandler]
            state = states.get(each, (logging.NOTSET, True, False, [], quiet))
            each.level, each.propagate, each.disabled, filters, handlers = state
            each.filters, each.handlers = filters[:], handlers[:]
        manager._clear_cache()

    return [attribute(manager, "disable"), contents(logging._handlerList), part(get, put)]


def of_matplotlib(matplotlib: Any) -> list[Part]:
    def get() -> dict[str, Any]:
        # The backend is left out, since pyplot has only one for the whole process.
        return {key: value for key, value in dict.items(matplotlib.rcParams) if key != "backend"}

    colormaps = getattr(getattr(matplotlib, "colormaps", None), "_cmaps", {})
    return [part(get, lambda values: dict.update(matplotlib.rcParams, values)), contents(colormaps)]


def of_printing(arrayprint: Any) -> list[Part]:
    # From NumPy 2.1 on, print options are in a context variable, which is already per script.
    return [contents(vars(arrayprint).get("_format_options", {}))]


PARTS: dict[str, Callable[[Any], list[Part]]] = {
    "sys": lambda _: [part(sys.getrecursionlimit, sys.setrecursionlimit)],
    "os": lambda os: [contents(os.environ._data)],
    "random": lambda random: [Part(random.getstate, random.setstate, random.seed)],
    "warnings": of_warnings,
    "logging": of_logging,
    "multiprocessing.context": lambda each: [attribute(each._default_context, "_actual_context")],
    "numpy.random": lambda random: [Part(random.get_state, random.set_state, random.seed)],
    "numpy.core.arrayprint": of_printing,
    "numpy._core.arrayprint": of_printing,
    "matplotlib": of_matplotlib,
    "matplotlib._pyplot_helpers": lambda helpers: [contents(helpers.Gcf.figs)],
}

parts: list[Part] = []
# Each shared module's variables, as they are for a script that has assigned none.
originals: dict[ModuleType, dict[str, Any]] = {}


def note(name: str, module: Any) -> None:
    """Note the state of a shared module that has just been imported."""
    if isinstance(module, ModuleType):
        originals[module] = dict(vars(module))
        if name in PARTS:
            parts.extend(PARTS[name](module))


def assign(module: ModuleType, name: str, value: Any) -> None:
    if value is ABSENT:
        vars(module).pop(name, None)
    else:
        vars(module)[name] = value


class Settings:
    """One script's settings, which `enter` applies and `leave` takes out again."""

    def __init__(self) -> None:
        self.states: list[Any] = []
        self.assigned: dict[tuple[ModuleType, str], Any] = {}

    def enter(self) -> None:
        for index, each in enumerate(parts):
            if index < len(self.states):
                each.put(self.states[index])
            else:
                each.reset()
        for (module, name), value in self.assigned.items():
            assign(module, name, value)

    def leave(self, named: Iterable[ModuleType]) -> None:
        """Save the script's state, and undo its assignments in the modules that it has `named`."""
        self.states = [each.get() for each in parts]
        modules = {*named, *(module for module, _ in self.assigned)}
        self.assigned = {}
        for module in modules:
            now, original = vars(module), originals.get(module)
            if original is None or (
                len(now) == len(original)
                and all(map(operator.is_, now.values(), original.values()))
            ):
                continue
            for name in now.keys() | original.keys():
                value, before = now.get(name, ABSENT), original.get(name, ABSENT)
                # Private variables and submodules are set by the module itself, so they stay.
                if value is not before and name[:1] != "_" and type(value) is not ModuleType:
                    self.assigned[module, name] = value
                    assign(module, name, before)
            originals[module] = dict(now)
