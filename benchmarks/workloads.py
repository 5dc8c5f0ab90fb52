"""The timed workloads. As a program, it times one library on one of them and prints the seconds.

Usage: workloads.py LIBRARY WORKLOAD PATH FIELD.npy
"""

import sys
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from libraries import LIBRARIES, Layout, Native, Tensorstore, ZarrPython

SHAPE = (200, 400, 600)
LAYOUTS = {
    "raw": Layout((50, 100, 150)),
    "gzip": Layout((50, 100, 150), "gzip"),
    "zstd": Layout((50, 100, 150), "zstd"),
    "sharded": Layout((25, 25, 25), "zstd", (100, 200, 300)),
    "slabs": Layout((20, 100, 150), "zstd"),
    "rows": Layout((500, 600), "zstd"),
}


def make_field() -> Any:
    """Waves with noise in float32, rounded to 1/64 so that it compresses."""
    t, y, x = np.meshgrid(*(np.linspace(0, 12, length, dtype="f4") for length in SHAPE), indexing="ij", sparse=True)
    noise = np.random.default_rng(0).standard_normal(SHAPE, dtype="f4")
    return np.round(64 * (280 + 9 * np.cos(y) * np.sin(x + t)) + 8 * noise) / 64


@dataclass(frozen=True)
class Read:
    layout: str
    places: Callable[[np.random.Generator], list[Any]] = lambda _: [...]
    rereads: bool = False
    over_http: bool = False

    def run(self, library: ZarrPython, path: str, field: Any) -> float:
        places = self.places(np.random.default_rng(1))
        began = time.perf_counter()
        library.open(path, self.rereads)
        found = [library.pick(place) if isinstance(place, np.ndarray) else library.get(place) for place in places]
        library.finish()
        seconds = time.perf_counter() - began
        for place, values in zip(places, found, strict=True):
            if not np.array_equal(values, field[tuple(place.T) if isinstance(place, np.ndarray) else place]):
                sys.exit("wrong values were read")
        return seconds


@dataclass(frozen=True)
class Write:
    layout: str
    part: Callable[[Any], Any] = lambda field: field
    by_steps: bool = False
    grows: bool = False

    def run(self, library: ZarrPython, path: str, field: Any) -> float:
        values = self.part(field)
        began = time.perf_counter()
        library.create(path, (0, *values.shape[1:]) if self.grows else values.shape, LAYOUTS[self.layout])
        for step in range(len(values)) if self.by_steps else ():
            if self.grows:
                library.grow((step + 1, *values.shape[1:]))
            library.put(step, values[step])
        if not self.by_steps:
            library.put(..., values)
        library.finish()
        seconds = time.perf_counter() - began
        checker = library if isinstance(library, Native) else Tensorstore()
        checker.open(path, False)
        if not np.array_equal(checker.get(...), values):
            sys.exit("wrong values were written")
        return seconds


def boxes(random: np.random.Generator) -> list[Any]:
    return [tuple(slice(at, at + 30) for at in corner) for corner in random.integers(0, 170, (200, 3)).tolist()]


WORKLOADS: dict[str, Read | Write] = {
    "write, uncompressed": Write("raw"),
    "write, gzip": Write("gzip"),
    "write, zstd": Write("zstd"),
    "write 20 planes": Write("slabs", lambda field: field[:20], by_steps=True),
    "append 400 rows": Write("rows", lambda field: field[0], by_steps=True, grows=True),
    "read, uncompressed": Read("raw"),
    "read, gzip": Read("gzip"),
    "read, zstd": Read("zstd"),
    "read, sharded": Read("sharded"),
    "read every 4th element": Read("raw", lambda _: [np.s_[::4, ::4, ::4]]),
    "read 40 planes": Read("zstd", lambda _: [np.s_[:, y] for y in range(80, 120)], rereads=True),
    "read 75 planes, last axis": Read("zstd", lambda _: [np.s_[..., x] for x in range(200, 275)], rereads=True),
    "read 200 boxes, sharded": Read("sharded", boxes),
    "read 100,000 points": Read("zstd", lambda random: [random.integers(0, SHAPE, (100_000, 3))]),
    "read 500 single elements": Read(
        "zstd", lambda random: list(map(tuple, random.integers(0, 50, (500, 3)).tolist())), rereads=True
    ),
    "HTTP: read, zstd": Read("slabs", over_http=True),
    "HTTP: read a box, sharded": Read("sharded", lambda _: [np.s_[60:140, 150:250]], over_http=True),
}

if __name__ == "__main__":
    library_name, workload, array_path, field_path = sys.argv[1:]
    print(WORKLOADS[workload].run(LIBRARIES[library_name](), array_path, np.load(field_path)))
