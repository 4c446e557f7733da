"""Does for one script what the end of its process would do to its threads, children and files."""

from __future__ import annotations

import contextlib
import gc
import os
import sys
import threading
from collections.abc import Iterable
from typing import Any

import henson_modules

POOLS = [
    ("concurrent.futures.thread", "ThreadPoolExecutor"),
    ("concurrent.futures.process", "ProcessPoolExecutor"),
    ("multiprocessing.pool", "Pool"),
]


def workers() -> set[Any]:
    """Return the live threads and child processes that Python has started."""
    process = sys.modules.get("multiprocessing.process")
    threads = (each for each in threading.enumerate() if type(each).__name__ != "_DummyThread")
    return {*threads, *(process.active_children() if process else ())}


def pools(own: set[Any]) -> dict[Any, set[Any]]:
    """Map each pool that has a worker in `own` to all of its workers."""
    kinds = tuple(getattr(sys.modules[home], name) for home, name in POOLS if home in sys.modules)
    found = {}
    for pool in gc.get_objects() if kinds else ():
        if not issubclass(type(pool), kinds):
            continue
        fields = vars(pool)
        its = {fields.get("_executor_manager_thread"), fields.get("_worker_handler")}
        if hasattr(pool, "submit"):
            its.update(fields.get("_threads", ()), (fields.get("_processes") or {}).values())
        if its & own:
            found[pool] = its
    return found


def wait(others: set[Any], has_ended: bool) -> None:
    """Wait for all workers except `others` and daemons.

    Pools are shut down if the script `has_ended`, and are otherwise left running.
    """
    while own := workers() - others:
        for pool, its in pools(own).items():
            if not has_ended:
                others = others | its
            elif hasattr(pool, "submit"):
                pool.shutdown()
            else:
                pool.terminate()
        awaited = [each for each in workers() - others if not each.daemon]
        if not awaited:
            return
        for worker in awaited:
            worker.join()


def stop_daemons(others: set[Any]) -> None:
    for worker in workers() - others:
        home = getattr(getattr(worker, "_target", None) or worker, "__module__", "")
        if henson_modules.top(home or "") in henson_modules.packages:
            continue
        if isinstance(worker, threading.Thread):
            import ctypes

            # The thread gets the exception as soon as it runs Python code again.
            ident, exception = ctypes.c_ulong(worker.ident or 0), ctypes.py_object(SystemExit)
            ctypes.pythonapi.PyThreadState_SetAsyncExc(ident, exception)
        else:
            worker.terminate()
            worker.join()


def descriptors() -> set[str]:
    return set(os.listdir("/proc/self/fd"))


def flush_streams() -> None:
    for stream in (sys.stdout, sys.stderr):
        if stream and not getattr(stream, "closed", False):
            stream.flush()


def flush_files(files: Iterable[Any]) -> None:
    for file in list(files):
        # The file may be closed, or detached from its buffer.
        with contextlib.suppress(ValueError):
            file.flush()
