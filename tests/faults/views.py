"""What HDF5 programs and zarr-python see of a store, as plain values, and how two such views may differ."""

import re
import warnings

import h5py
import numpy as np
import zarr
from h5py import h5a, h5d, h5g, h5l, h5o, h5r, h5s, h5t
from zarr.core.buffer.cpu import Buffer

# A reference to a deleted object. HDF5 leaves its meaning open, so it is never followed.
DANGLING = "dangling"


class Finding(Exception):
    """A broken promise. Findings of one `kind` are counted together."""

    def __init__(self, kind, detail):
        super().__init__(f"{kind}: {detail}")
        self.kind, self.detail = kind, detail


def is_reference(item):
    return item.get_type().get_class() == h5t.REFERENCE


def values_of(dataset):
    values = np.zeros(dataset.shape, h5py.ref_dtype if is_reference(dataset) else "i8")
    if values.size:
        dataset.read(h5s.ALL, h5s.ALL, values)
    return values


def fill_of(dataset):
    fill = np.zeros(1, "i8")
    dataset.get_create_plist().get_fill_value(fill)
    return int(fill[0])


def names_in(group):
    names = []
    group.links.iterate(names.append)
    return names


def view_of(file, held=None, like=None):
    """The facts of each object, by its first path; and of each held one, by its slot.

    A reference is not followed where it dangles in the view `like`.
    """
    root = h5o.open(file, b"/")
    paths, nodes, view = {root: ""}, [root], {}
    for node in nodes:
        facts = view[paths[node]] = {}
        for name in names_in(node) if isinstance(node, h5g.GroupID) else []:
            if node.links.get_info(name).type != h5l.TYPE_HARD:
                facts[f"link {name.decode()}"] = ("to", node.links.get_val(name))
                continue
            member = h5o.open(node, name)
            if member not in paths:
                paths[member] = f"{paths[node]}/{name.decode()}"
                nodes.append(member)
            facts[f"link {name.decode()}"] = paths[member]

    def describe(label, node):
        facts = view.setdefault(label, {})

        def follow(fact, reference):
            if like and like.get(label, {}).get(fact) == DANGLING:
                facts[fact] = DANGLING
            else:
                facts[fact] = paths.get(h5r.dereference(reference, file), DANGLING) if reference else None

        facts["kind"] = {h5g.GroupID: "group", h5d.DatasetID: "dataset"}.get(type(node), "type")
        if facts["kind"] == "dataset":
            facts["shape"], facts["named type"] = node.shape, node.get_type().committed()
            if is_reference(node):
                for index, reference in enumerate(values_of(node)):
                    follow(f"reference {index}", reference)
            else:
                facts["fill"], facts["values"] = fill_of(node), values_of(node).tolist()
        for index in range(h5a.get_num_attrs(node)):
            attribute = h5a.open(node, index=index)
            value = np.zeros((), h5py.ref_dtype if is_reference(attribute) else "i8")
            attribute.read(value)
            if is_reference(attribute):
                follow(f"reference {attribute.name.decode()}", value[()])
            else:
                facts[f"attribute {attribute.name.decode()}"] = int(value)

    for node in nodes:
        describe(paths[node], node)
    for slot, node in (held or {}).items():
        view[f"slot {slot}"] = {"is": paths.get(node, "unlinked")}
        describe(f"slot {slot}", node)
    return view


def without_slots(view):
    return {path: facts for path, facts in view.items() if not path.startswith("slot")}


def differences(found, expected):
    lines = []
    for path in sorted(found | expected):
        ours, theirs = found.get(path), expected.get(path)
        if ours is None or theirs is None:
            lines.append(f"{path}: expected {theirs or 'nothing'}, found {ours or 'nothing'}")
            continue
        for fact in sorted(ours | theirs):
            if (value := ours.get(fact, "nothing")) != (wanted := theirs.get(fact, "nothing")):
                lines.append(f"{path or '/'} {fact}: expected {wanted!r}, found {value!r}")
    return "\n".join(lines)


def by_every_path(view, first="", path="", ancestors=()):
    """Each path that passes no group twice, with the first path of its object, or its soft or external link."""
    yield path, first
    if isinstance(first, str) and first not in ancestors:
        for fact, target in view[first].items():
            if fact.startswith("link "):
                yield from by_every_path(view, target, f"{path}/{fact[5:]}", (*ancestors, first))


def check_whole_members(found, before, after):
    """A move or delete stopped between `before` and `after`: each member is whole, under one name or both, or gone."""

    def spread(view):
        return {
            path: {fact: value for fact, value in view[first].items() if not fact.startswith(("link", "reference"))}
            if isinstance(first, str)
            else first
            for path, first in by_every_path(view)
        }

    found, before, after = spread(found), spread(before), spread(after)
    for path, facts in found.items():
        if facts not in (before.get(path), after.get(path)):
            expected = before.get(path) or after.get(path) or "nothing"
            raise Finding("a member is not whole", f"{path}: expected {expected}, found {facts}")
    for path, facts in before.items():
        new_paths = [new for new in after if new not in before and after[new] == facts]
        if path not in found and (path in after or (new_paths and not found.keys() & new_paths)):
            raise Finding("a member is lost", f"expected {path} or one of {new_paths}, found {sorted(found)}")


def read_with_zarr(store, use_consolidated):
    root = zarr.open_group(store, mode="r", use_consolidated=use_consolidated)
    view = {}
    for path, node in [("", root), *root.members(max_depth=None)]:
        if any(name.startswith("_hdf5") for name in path.split("/")):
            continue
        facts = {f"attribute {name}": value for name, value in node.attrs.items() if name in ("x", "y")}
        facts["kind"] = "group" if isinstance(node, zarr.Group) else "dataset"
        if facts["kind"] == "dataset":
            facts["shape"] = node.shape
            if node.dtype.kind == "i":
                facts["values"] = node[...].tolist()
        view[f"/{path}" if path else ""] = facts
    return view


RANDOM_ID = re.compile(rb"[0-9a-f]{16,}")
zarr_views_by_content = {}


def zarr_views(keys):
    """What zarr-python reads from each node's own keys, and through consolidated metadata (None if there is none)."""
    # zarr-python is slow, and most stores differ from an earlier one only in their random ids.
    content = frozenset(
        (RANDOM_ID.sub(b"", key.encode()), RANDOM_ID.sub(b"", value) if value.startswith(b"{") else value)
        for key, value in keys.items()
    )
    if content not in zarr_views_by_content:
        buffers = {key: Buffer.from_bytes(value) for key, value in keys.items()}
        store = zarr.storage.MemoryStore(buffers, read_only=True)
        is_consolidated = ".zmetadata" in keys or re.search(
            rb'"consolidated_metadata":\s*{', keys.get("zarr.json", b"")
        )
        try:
            with warnings.catch_warnings(action="ignore"):
                views = read_with_zarr(store, False), read_with_zarr(store, True) if is_consolidated else None
        except Exception as error:
            raise Finding("zarr-python cannot read the store", f"{error!r}\nkeys: {sorted(keys)}") from None
        zarr_views_by_content[content] = views
    return zarr_views_by_content[content]


def check_consolidated(keys):
    """Consolidated metadata may lack an array, or its growth, but gives no other values than the array's own keys."""
    plain, consolidated = zarr_views(keys)
    for path, facts in (consolidated or {}).items():
        if facts.get("values"):
            own = np.array(plain.get(path, {}).get("values", []))
            corner = tuple(slice(length) for length in facts["shape"])
            if own.ndim != len(corner) or own[corner].tolist() != facts["values"]:
                detail = f"{path}: expected {plain.get(path, 'nothing')}, found {facts}"
                raise Finding("consolidated metadata gives wrong values", detail)


def check_zarr(keys, expected, must_be_consolidated):
    """zarr-python finds each group and dataset of `expected` under one of its names, and nothing else."""
    plain, consolidated = zarr_views(keys)
    first_paths = {path: first for path, first in by_every_path(expected) if isinstance(first, str)}
    seen = {path: first_paths[path] for path in plain if path in first_paths}
    seen |= {first: first for first in first_paths.values() if first not in seen.values()}
    wanted = {
        path: {
            fact: value
            for fact, value in expected[first].items()
            if fact in ("kind", "shape", "values") or fact.startswith("attribute")
        }
        for path, first in seen.items()
        if expected[first]["kind"] != "type"
    }
    if plain != wanted:
        raise Finding("zarr-python reads something else", differences(plain, wanted))
    check_consolidated(keys)
    if must_be_consolidated and consolidated != plain:
        raise Finding("consolidated metadata is not complete", differences(consolidated or {}, plain))
