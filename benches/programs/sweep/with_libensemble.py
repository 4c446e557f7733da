"""The sweep in libEnsemble, as a given sample that two local workers evaluate through its executor."""

import csv
import os
from pathlib import Path
from typing import Any

import numpy as np
from libensemble.alloc_funcs.give_pregenerated_work import give_pregenerated_sim_work
from libensemble.executors import Executor
from libensemble.libE import libE


def solve(cases: Any, state: Any, specs: Any, info: Any) -> Any:
    Path("deck.in").write_text(f"speed {cases['speed'][0]}\n")
    task = info["executor"].submit(app_name="case", stdout="log")
    task.wait()
    result = np.zeros(1, dtype=specs["out"])
    result["energy"] = float(task.read_stdout().split()[-1])
    return result


def main() -> None:
    with open("cases.csv") as file:
        rows = list(csv.DictReader(file))
    sample = np.zeros(len(rows), dtype=[("speed", float), ("sim_id", int), ("sim_started", bool)])
    sample["speed"] = [row["speed"] for row in rows]
    sample["sim_id"] = range(len(rows))
    Executor().register_app(full_path=os.path.abspath("case"), app_name="case")
    os.chdir("out")
    history, _, _ = libE(
        {"sim_f": solve, "in": ["speed"], "out": [("energy", float)]},
        {},
        {"sim_max": len(rows)},
        alloc_specs={"alloc_f": give_pregenerated_sim_work},
        # Its checkpoint is the whole history, so it is saved only now and then.
        libE_specs={
            "comms": "local",
            "nworkers": 2,
            "sim_dirs_make": True,
            "save_every_k_sims": 50,
        },
        H0=sample,
    )
    with open("results.csv", "w") as results:
        print("name,speed,energy", file=results)
        for row, energy in zip(rows, history["energy"]):
            print(row["name"], row["speed"], energy, sep=",", file=results)


if __name__ == "__main__":
    main()
