"""Each method on one core, against DLMD as a reader of the paper would write it."""

from functools import partial
from typing import get_args

import flawmap
from benchmarks.timing import crops, race, table, threads
from flawmap.records.recipe import MethodName
from flawmap.synthetic import Surface
from tests import plain_dlmd


def main():
    images = crops(12)
    rivals = {"plain DLMD": plain_dlmd.segment}
    rivals |= {name: partial(flawmap.segment, method=name) for name in get_args(MethodName)}
    rivals["dlmd, the paper's schedule"] = partial(flawmap.segment, method="dlmd", rho=1.1, tolerance=1e-5)
    with threads(1):
        times = race({name: lambda run=run: [run(image) for image in images] for name, run in rivals.items()}, 3)
    rows = [(name, 1000 * time / len(images), times["plain DLMD"] / time) for name, time in times.items()]
    table("Methods at 200 x 200, one core", ("method", "ms", "times as fast as plain DLMD"), rows)

    large = Surface(2000, 2000).patch((900, 1100), 60, -45).scratch((500, 500), 600, 70, 40).pixels()
    with threads(1):
        time = race({"": partial(flawmap.segment, large)}, 3)[""]
    rows = [("200 x 200", 1e9 * times["default"] / len(images) / 200**2), ("2000 x 2000", 1e9 * time / large.size)]
    table("The default method, one core", ("size", "ns a pixel"), rows)
