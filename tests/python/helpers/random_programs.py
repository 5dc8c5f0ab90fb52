"""Seeded programs that do the same to a store and to a native file, and check that the results agree."""

import random

import h5py
import numpy as np
from h5py import h5s
from snapshot import assert_same, first_paths, link_names
from support import open_file


class Twins:
    """A store and a native file, open side by side."""

    def __init__(self, store, native, options, seed):
        self.names, self.options = (store, native), options
        self.files = [open_file(name, "w", options) for name in self.names]
        self.random = random.Random(seed)
        self.numbers = np.random.default_rng(seed)
        self.log = []

    def both(self, label, action):
        """Runs an action on each file. It must fail on both, or give the same result."""
        self.log.append(label)
        results = []
        for file in self.files:
            try:
                results.append(("done", action(file)))
            except (OSError, ValueError, KeyError, RuntimeError, TypeError) as error:
                results.append(("failed", repr(error)))
        (ours, result), (theirs, expected) = results
        assert ours == theirs, (results, self.log[-12:])
        if ours == "done":
            np.testing.assert_equal(result, expected, err_msg=str(self.log[-12:]))

    def close(self):
        for file in self.files:
            file.close()

    def reopen(self):
        self.log.append("reopen")
        self.close()
        self.files = [open_file(name, "r+", self.options) for name in self.names]

    def compare(self):
        assert_same(*self.files, str(self.log[-12:]))


def random_selection(pick, shape):
    """A function that makes the same selection in any dataspace of this shape."""

    def slab():
        start = [pick.randrange(length) for length in shape]
        block = [pick.randint(1, min(3, length - at)) for length, at in zip(shape, start, strict=True)]
        stride = [size + pick.randrange(4) for size in block]
        room = zip(shape, start, block, stride, strict=True)
        count = [pick.randint(1, (length - at - size) // step + 1) for length, at, size, step in room]
        return tuple(start), tuple(count), tuple(stride), tuple(block)

    kind = pick.choice(["all", "none", "slab", "slab", "slab", "union", "points", "offset"]) if all(shape) else "all"
    slabs = [slab() for _ in range(3)] if all(shape) else []
    points = [[pick.randrange(length) for length in shape] for _ in range(pick.randint(1, 20) if all(shape) else 0)]
    operator = pick.choice([h5s.SELECT_OR, h5s.SELECT_XOR, h5s.SELECT_NOTB])

    def select(space):
        if kind == "none":
            space.select_none()
        elif kind == "points":
            space.select_elements(points)
        elif kind == "offset":
            space.select_hyperslab((0,) * len(shape), *slabs[0][1:])
            space.offset_simple(slabs[0][0])
        elif kind != "all":
            space.select_hyperslab(*slabs[0])
            for more in slabs[1:] if kind == "union" else []:
                space.select_hyperslab(*more, op=operator)
        return space

    return select


def random_memory(pick, file_space):
    """A dataspace that selects as many elements as the file's, laid out in some way."""
    count = file_space.get_select_npoints()
    kind = pick.choice(["packed", "strided", "points", "same", "padded"]) if count else "same"
    if kind == "same":
        return file_space.copy()
    if kind == "padded" and file_space.get_select_type() == h5s.SEL_ALL:
        space = h5s.create_simple((2, *(2 * length + 1 for length in file_space.shape)))
        space.select_hyperslab((1,) * len(space.shape), (1, *file_space.shape), (2,) * len(space.shape))
        return space
    space = h5s.create_simple((3 * count + 2, 2))
    if kind == "points":
        space.select_elements([divmod(at, 2) for at in pick.sample(range(6 * count), count)])
    elif kind == "strided":
        space.select_hyperslab((2, 1), (count, 1), (3, 1))
    else:
        space = h5s.create_simple((count + 3,))
        space.select_hyperslab((3,), (count,))
    return space


def run_data_program(store, native, seed, options="", steps=40):
    """Writes, reads, resizes and reopens one dataset, with all kinds of selections and conversions."""
    twins = Twins(store, native, options, seed)
    pick = twins.random
    rank = pick.randint(1, 4)
    shape = tuple(pick.randint(1, 12) for _ in range(rank))
    settings = {
        "dtype": pick.choice(["u1", "<i2", ">i4", "<u8", "<f2", ">f4", "<f8"]),
        "fillvalue": pick.choice([0, 7]),
    }
    if pick.random() < 0.8:
        settings |= {"chunks": tuple(pick.randint(1, 6) for _ in shape), "maxshape": (None,) * rank}
        settings |= pick.choice([{}, {"compression": 1}, {"compression": 1, "shuffle": True}, {"fletcher32": True}])
    twins.both(settings, lambda file: file.create_dataset("a", shape, **settings).shape)

    for _ in range(steps):
        step = pick.choice(["write"] * 4 + ["read"] * 4 + ["resize", "reopen", "flush"])
        if step == "reopen":
            twins.reopen()
        elif step == "flush":
            twins.both(step, lambda file: file.flush())
        elif step == "resize":
            new = tuple(pick.randint(0 if pick.random() < 0.1 else 1, 14) for _ in shape)
            twins.both(("resize", new), lambda file, new=new: file["a"].resize(new))
        else:
            file_space = twins.files[1]["a"].id.get_space()
            select = random_selection(pick, file_space.shape)
            memory = random_memory(pick, select(file_space))
            values = twins.numbers.integers(-200, 300, memory.shape).astype(
                pick.choice([settings["dtype"], "i4", ">f8"])
            )

            def transfer(file, step=step, select=select, memory=memory, values=values):
                dataset, buffer = file["a"].id, values.copy()
                getattr(dataset, step)(memory.copy(), select(dataset.get_space()), buffer)
                return buffer

            twins.both(step, transfer)
    twins.reopen()
    twins.compare()
    twins.close()


NAMES = ["a", "b", "c", "d", "é", "zarr.json", "_hdf5", "..", "__x", "x y+%?#", "n" * 300]


class LinkProgram(Twins):
    """Creates, links, moves, copies and deletes. It chooses from what the native file holds."""

    def existing(self, kind=object):
        file = self.files[1]
        paths = [path.decode() or "/" for path in first_paths(file["/"]).values()]
        return self.random.choice([path for path in paths if isinstance(file[path], kind)] or ["/missing"])

    def existing_link(self):
        group = self.existing(h5py.Group)
        names = link_names(self.files[1][group])
        return f"{group}/{self.random.choice(names).decode() if names else 'missing'}"

    def fresh(self):
        return f"{self.existing(h5py.Group)}/{self.random.choice(NAMES)}"

    def group(self):
        path, ordered = self.fresh() + self.random.choice(["", "/deep"]), self.random.random() < 0.5
        return path, lambda file: bool(file.create_group(path, track_order=ordered))

    def dataset(self):
        path, values, named = self.fresh(), self.numbers.integers(0, 99, 5), self.existing(h5py.Datatype)
        use_named = self.random.random() < 0.3
        return path, lambda file: bool(file.create_dataset(path, data=values, dtype=file[named] if use_named else "i2"))

    def named_type(self):
        path = self.fresh()
        return path, lambda file: file.__setitem__(path, np.dtype("f4"))

    def hard(self):
        path, target = self.fresh(), self.existing()
        return (path, target), lambda file: file.__setitem__(path, file[target])

    def soft(self):
        path, target = self.fresh(), self.existing_link()
        return (path, target), lambda file: file.__setitem__(path, h5py.SoftLink(target))

    def move(self):
        source, path = self.existing_link(), self.fresh()
        return (source, path), lambda file: file.move(source, path)

    def copy(self):
        source, path = self.existing(h5py.Group | h5py.Dataset), self.fresh()
        small = len(first_paths(self.files[1]["/"])) < 30
        return (source, path), lambda file: small and file.copy(source, path)

    def delete(self):
        path = self.existing_link()
        return path, lambda file: file.__delitem__(path)

    def relink_while_open(self):
        source, path = self.existing_link(), self.fresh()

        def action(file):
            node = file[source]
            del file[source]
            node.attrs["was_unlinked"] = 1
            file[path] = node

        return (source, path), action

    def attribute(self):
        path, name = self.existing(), self.random.choice(NAMES)
        value = self.random.choice([1, 2.5, "NaN", [1, 2], np.float32(0.1), None])
        if value is None:
            return (path, name), lambda file: file[path].attrs.__delitem__(name)
        return (path, name), lambda file: file[path].attrs.__setitem__(name, value)

    def write(self):
        path, value = self.existing(h5py.Dataset), self.random.randrange(99)
        return path, lambda file: file[path].__setitem__(2, value)


def run_link_program(store, native, seed, options="", steps=60):
    program = LinkProgram(store, native, options, seed)
    kinds = [
        "group",
        "group",
        "dataset",
        "dataset",
        "named_type",
        "hard",
        "hard",
        "soft",
        "move",
        "move",
        "copy",
        "delete",
        "delete",
        "attribute",
        "write",
    ]
    for _ in range(steps):
        kind = program.random.choice([*kinds, "relink_while_open", "reopen", "reopen", "reopen"])
        if kind == "reopen":
            program.reopen()
        else:
            label, action = getattr(program, kind)()
            program.both((kind, str(label).replace("n" * 300, "nnn")), action)
        if program.random.random() < 0.05:
            program.compare()
    program.reopen()
    program.compare()
    program.close()
