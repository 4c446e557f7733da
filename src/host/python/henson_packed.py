"""Writes back the changes to an array that a script could lend only as a packed copy."""

from __future__ import annotations

from typing import Any

import pyhenson


class Packed:
    def __init__(self, name: str, origin: Any, copy: Any) -> None:
        self.name = name
        self.copy = copy
        # A view of a loaded array ends at the next yield, so nothing can be written back to it.
        is_kept = origin.flags.writeable and not pyhenson._loaded_under(origin)
        self.origin = origin if is_kept else None
        # The elements are compared as bits, so that a NaN equals itself.
        self.bits = copy.view(f"u{copy.itemsize}")
        self.before = self.bits.copy()

    def write_back(self) -> None:
        changed = self.bits != self.before
        if not changed.any():
            return
        self.before[...] = self.bits
        if self.origin is None:
            raise RuntimeError(
                f"`{self.name}` has been written to, but it was saved as a section of an array "
                "that this script cannot change; write to a copy"
            )
        self.origin[changed] = self.copy[changed]
