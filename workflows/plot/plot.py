"""Draws the field each time that it is resumed, beside the history of its peak."""

import numpy as np
import pyhenson as henson
from matplotlib.figure import Figure
from mpi4py import MPI
from numpy.typing import NDArray


def draw(field: NDArray[np.float64], peaks: dict[float, float], file: str) -> None:
    figure = Figure(figsize=(9, 4), layout="constrained")
    left, right = figure.add_subplot(1, 2, 1), figure.add_subplot(1, 2, 2)
    image = left.imshow(field, origin="lower", extent=(0, 1, 0, 1), vmin=0, vmax=1, cmap="inferno")
    figure.colorbar(image, label="temperature")
    right.plot(list(peaks), list(peaks.values()), marker="o")
    right.set(xlabel="time", ylabel="peak temperature")
    figure.savefig(file)


def main() -> None:
    peaks: dict[float, float] = {}
    while henson.active() and not henson.stop():
        if MPI.COMM_WORLD.rank == 0:
            field, file = henson.get("field"), f"heat-{henson.get('step'):04}.png"
            peaks[henson.get("time")] = field.max()
            draw(field, peaks, file)
            print(f"{file}: {field.shape[0]} x {field.shape[1]}, peak {field.max():.6f}")
        henson.yield_()


if __name__ == "__main__":
    main()
