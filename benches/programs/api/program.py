"""The passes of program.c, in Python."""

import importlib
import sys
import time

henson = importlib.import_module("pyhenson")
density = importlib.import_module("numpy").zeros(16)
passes, saves = int(sys.argv[1]), int(sys.argv[2])
start = time.perf_counter_ns()
for t in range(passes):
    if saves:
        henson.add("step", t)
        henson.add("time", float(t))
        henson.add("delta", 1.0)
        henson.add("density", density)
        for name in ("step", "time", "delta", "density"):
            henson.get(name)
    henson.yield_()
print((time.perf_counter_ns() - start) / passes)
