"""Reads from the source of a Python step what the scheduler and the journal must know.

The arguments are a script, the name of its function, and how many arguments that gets. The answer is
JSON. Like the check of native steps it is a strong lint, which counts what it cannot follow as state.
"""

from __future__ import annotations

import ast
import json
import os
import symtable
import sys
from collections.abc import Iterator

DEFINITIONS = (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef)
# What a module of random numbers has that does not use its one shared generator.
OWN_GENERATORS = {"default_rng", "Generator", "Random", "RandomState", "SeedSequence", "PCG64"}
# With these, code can reach a function without naming it.
REFLECTION = {"globals", "vars", "eval", "exec", "modules"}


def outside_definitions(node: ast.AST) -> Iterator[ast.AST]:
    yield node
    if not isinstance(node, DEFINITIONS):
        for child in ast.iter_child_nodes(node):
            yield from outside_definitions(child)


def imports(node: ast.AST) -> Iterator[tuple[str, str]]:
    """Yield each name that `node` imports, with the dotted path that it stands for."""
    if isinstance(node, ast.Import):
        for alias in node.names:
            top = alias.name.partition(".")[0]
            yield (alias.asname, alias.name) if alias.asname else (top, top)
    elif isinstance(node, ast.ImportFrom):
        yield from ((each.asname or each.name, f"{node.module}.{each.name}") for each in node.names)


def global_names(scope: symtable.SymbolTable) -> Iterator[symtable.Symbol]:
    yield from (symbol for symbol in scope.get_symbols() if symbol.is_global())
    for child in scope.get_children():
        yield from global_names(child)


class Script:
    def __init__(self, path: str) -> None:
        with open(path, "rb") as file:
            text = file.read()
        self.folder, self.name = os.path.split(path)
        self.tree = ast.parse(text)
        self.imported = dict(pair for node in ast.walk(self.tree) for pair in imports(node))
        self.definitions: dict[str, list[ast.stmt]] = {}
        # For each variable, the values that it is given. None stands for one that is not known.
        self.values: dict[str, list[ast.expr | None]] = {}
        for statement in self.tree.body:
            self.add(statement)

    def add(self, statement: ast.stmt) -> None:
        # A step's script is imported, so this part never runs.
        if (
            isinstance(statement, ast.If)
            and ast.unparse(statement.test) == "__name__ == '__main__'"
        ):
            return
        value = statement.value if isinstance(statement, (ast.Assign, ast.AnnAssign)) else None
        for node in outside_definitions(statement):
            if isinstance(node, DEFINITIONS):
                self.definitions.setdefault(node.name, []).append(node)
            elif isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store):
                self.values.setdefault(node.id, []).append(value)

    def path(self, node: ast.AST) -> str:
        """Return the dotted path of something that is imported, or else an empty one."""
        if isinstance(node, ast.Attribute):
            return (start := self.path(node.value)) and f"{start}.{node.attr}"
        return self.imported.get(node.id, "") if isinstance(node, ast.Name) else ""

    def is_constant(self, value: ast.expr | None, within: tuple[str, ...] = ()) -> bool:
        """Whether `value` is a number, a string or a tuple of those, and the same in every process."""
        if isinstance(value, ast.Name) and value.id in self.values and value.id not in within:
            given = self.values[value.id]
            return all(self.is_constant(each, (*within, value.id)) for each in given)
        if isinstance(value, ast.Call) and self.path(value.func).startswith("math."):
            return all(self.is_constant(each, within) for each in value.args)
        if isinstance(value, (ast.Tuple, ast.BinOp, ast.UnaryOp, ast.Subscript)):
            parts = (each for each in ast.iter_child_nodes(value) if isinstance(each, ast.expr))
            return all(self.is_constant(each, within) for each in parts)
        path = self.path(value) if value else ""
        is_known = (
            path.startswith(("math.", "numpy.", "scipy.", "typing.")) and "random" not in path
        )
        return is_known or isinstance(value, ast.Constant)

    def reached(self, names: set[str]) -> set[str]:
        """Return `names` with all global names that their definitions use, directly or not."""
        pending = list(names)
        while pending:
            for definition in self.definitions.get(pending.pop(), []):
                scope = symtable.symtable(ast.unparse(definition), self.name, "exec")
                used = {symbol.get_name() for symbol in global_names(scope)}
                pending += used - names
                names = names | used
        return names

    def nodes(self, names: set[str]) -> list[ast.AST]:
        bodies = (each for name in names for each in self.definitions.get(name, []))
        return [node for body in bodies for node in ast.walk(body)]

    def state(self, function: str) -> Iterator[str]:
        """Yield each part of the process's state that may pass from one call to the next."""
        names = self.reached({function})
        everywhere = list(ast.walk(self.tree))
        changed = {
            name for each in everywhere if isinstance(each, ast.Global) for name in each.names
        }
        for node in everywhere:
            if isinstance(node, (ast.Attribute, ast.Subscript)) and isinstance(node.ctx, ast.Store):
                root = node.value
                while isinstance(root, (ast.Attribute, ast.Subscript)):
                    root = root.value
                changed |= {getattr(root, "id", "")} & self.definitions.keys()
        for name in names:
            is_variable = not all(map(self.is_constant, self.values.get(name, [])))
            if is_variable or name in changed or any(map(self.keeps_state, self.nodes({name}))):
                yield f"`{name}` in {self.name}"
        nodes = self.nodes(names)
        owners = [node.value for node in nodes if isinstance(node, ast.Attribute)]
        paths = {self.path(node) for node in set(nodes) - set(owners)}
        for path in paths | {self.imported.get(each, "") for each in (function, "*")}:
            parts = path.split(".")
            beside = os.path.join(self.folder, parts[0])
            if "random" in parts[:2] and not OWN_GENERATORS.intersection(parts):
                yield "Python's random numbers"
            elif parts[0] == "pylab" or "pyplot" in parts:
                yield "Matplotlib's figures"
            elif path and any(os.path.exists(beside + end) for end in (".py", "/__init__.py")):
                yield f"the Python module `{parts[0]}`"

    def keeps_state(self, node: ast.AST) -> bool:
        """Whether a definition has a value that lasts: a cache, a default or a class's variable."""
        if isinstance(node, ast.arguments):
            return not all(map(self.is_constant, filter(None, node.defaults + node.kw_defaults)))
        if isinstance(node, ast.ClassDef):
            fields = (each for each in node.body if isinstance(each, (ast.Assign, ast.AnnAssign)))
            return not all(self.is_constant(each.value) for each in fields if each.value)
        decorators = [ast.unparse(each) for each in getattr(node, "decorator_list", [])]
        return any(
            "cache" in each or each.partition("(")[0] in self.definitions for each in decorators
        )

    def code(self, function: str) -> str:
        """Return the script without its comments, and without the functions that cannot run."""

        def is_plain(statement: ast.stmt) -> bool:
            return isinstance(statement, ast.FunctionDef) and not statement.decorator_list

        others = (each for each in self.tree.body if not is_plain(each))
        named = {getattr(node, "id", "") for each in others for node in ast.walk(each)}
        names = self.reached({function} | named)
        if (names | {getattr(node, "attr", "") for node in self.nodes(names)}) & REFLECTION:
            return ast.unparse(self.tree)
        kept = (
            each for each in self.tree.body if not is_plain(each) or vars(each)["name"] in names
        )
        return "\n".join(map(ast.unparse, kept))

    def fault(self, function: str, count: int) -> str | None:
        """Say why `function` cannot be called with `count` arguments."""
        known = self.definitions.keys() | self.values.keys() | self.imported.keys()
        if not known & {function, "*"}:
            return f"{self.name} has no function `{function}`"
        definition, *others = self.definitions.get(function, [None])
        if others or not isinstance(definition, ast.FunctionDef) or definition.decorator_list:
            return None
        arguments = definition.args
        most = len(arguments.posonlyargs + arguments.args)
        if most - len(arguments.defaults) <= count and (count <= most or arguments.vararg):
            return None
        return f"the step passes {count} arguments to `{function}({ast.unparse(arguments)})` in {self.name}"


def main(path: str, function: str, count: str) -> None:
    script = Script(path)
    calls = {script.path(node) for node in script.nodes(script.reached({function}))}
    answer = {
        "fault": script.fault(function, int(count)),
        "state": sorted(script.state(function)),
        "sets_up": bool(calls & {"os.chdir", "os.putenv", "os.umask"}),
        "imports": sorted({path.partition(".")[0] for path in script.imported.values()}),
        "code": script.code(function),
    }
    json.dump(answer, sys.stdout)


main(*sys.argv[1:])
