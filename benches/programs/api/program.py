"""The passes of program.c, in Python."""

import importlib
import sys
import time

henson = importlib.import_module("pyhenson")
density = importlib.import_module("numpy").zeros(16)
u = density.reshape(4, 4)
passes, saves = int(sys.argv[1]), int(sys.argv[2])
start = time.perf_counter_ns()
for t in range(passes):
    if saves == 2:
        henson.add("u", u[1:-1, 1:-1], start=(2, 2))
        henson.get("u")
    if saves == 1:
        henson.add("step", t)
        henson.add("time", float(t))
        henson.add("delta", 1.0)
        henson.add("density", density)
        for name in ("step", "time", "delta", "density"):
            henson.get(name)
    henson.yield_()
print((time.perf_counter_ns() - start) / passes)
