"""Times empty items through a Python task library, with one worker on this host."""

import importlib
import sys
import time
from collections.abc import Callable, Iterable


def empty(item: int) -> int:
    return item


def report(count: int, run: Callable[[range], Iterable[int]]) -> None:
    sum(run(range(-10, 0)))
    start = time.perf_counter_ns()
    total = sum(run(range(count)))
    print((time.perf_counter_ns() - start) / count, total)


def with_mpi4py(count: int, chunk: int) -> None:
    with importlib.import_module("mpi4py.futures").MPIPoolExecutor() as pool:
        report(count, lambda items: pool.map(empty, items, chunksize=chunk))


def with_parsl(count: int) -> None:
    parsl = importlib.import_module("parsl")
    executor = parsl.HighThroughputExecutor(address="127.0.0.1", max_workers_per_node=1)
    with parsl.load(parsl.Config(executors=[executor], usage_tracking=0)):
        app = parsl.python_app(empty)
        report(count, lambda items: [each.result() for each in list(map(app, items))])


def with_dask(count: int) -> None:
    with importlib.import_module("dask.distributed").Client(
        n_workers=1, threads_per_worker=1, host="127.0.0.1", dashboard_address=None
    ) as client:
        report(count, lambda items: client.gather(client.map(empty, items)))


if __name__ == "__main__":
    library, size = sys.argv[1], int(sys.argv[2])
    if library == "mpi4py":
        with_mpi4py(size, int(sys.argv[3]))
    elif library == "parsl":
        with_parsl(size)
    else:
        with_dask(size)
