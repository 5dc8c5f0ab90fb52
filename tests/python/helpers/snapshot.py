"""Everything that an HDF5 program can see in a file, as plain values that can be compared."""

import h5py
import numpy as np


def link_names(group):
    """In creation order where the group tracks it, else by name."""
    tracked = group.id.get_create_plist().get_link_creation_order()
    names = []
    group.id.links.iterate(names.append, idx_type=h5py.h5.INDEX_CRT_ORDER if tracked else h5py.h5.INDEX_NAME)
    return names


def first_paths(root):
    """The first path to each object, by the object's id."""
    paths, waiting = {root.id: b""}, [root]
    for group in waiting:
        for name in link_names(group):
            if group.id.links.get_info(name).type != h5py.h5l.TYPE_HARD:
                continue
            node = group[name]
            if node.id not in paths:
                paths[node.id] = paths[group.id] + b"/" + name
                waiting += [node] if isinstance(node, h5py.Group) else []
    return paths


def type_facts(type_id):
    facts = [type_id.get_class(), type_id.get_size(), type_id.committed()]
    if isinstance(type_id, h5py.h5t.TypeStringID):
        facts += [type_id.get_cset(), type_id.get_strpad(), type_id.is_variable_str()]
    elif isinstance(type_id, h5py.h5t.TypeCompoundID):
        for n in range(type_id.get_nmembers()):
            facts += [type_id.get_member_name(n), type_id.get_member_offset(n), type_facts(type_id.get_member_type(n))]
    elif isinstance(type_id, h5py.h5t.TypeIntegerID | h5py.h5t.TypeFloatID):
        facts += [type_id.get_order(), type_id.get_precision(), type_id.get_offset()]
    return [*facts, str(type_id.dtype), str(type_id.dtype.metadata)]


class Snapshot:
    def __init__(self, file):
        self.file = file
        self.paths = first_paths(file["/"])

    def content(self, value):
        if isinstance(value, h5py.RegionReference) and value:
            target = self.file[value]
            return [self.paths[target.id], target[value].tolist()]
        if isinstance(value, h5py.Reference):
            return self.paths[self.file[value].id] if value else None
        if isinstance(value, np.ndarray | np.void) and value.dtype.names:
            return [self.content(value[name]) for name in value.dtype.names]
        if isinstance(value, np.ndarray) and value.dtype.hasobject:
            return [self.content(item) for item in value.ravel()]
        return value.tobytes() if isinstance(value, np.ndarray | np.generic) else repr(value)

    def links(self, group):
        for name in link_names(group):
            info = group.id.links.get_info(name)
            target = self.paths[group[name].id] if info.type == h5py.h5l.TYPE_HARD else group.id.links.get_val(name)
            yield name, info.cset, target

    def describe(self, node):
        facts = {"comment": self.file["/"].id.get_comment(self.paths[node.id] or b"/"), "attributes": []}
        for name in node.attrs:
            attribute = node.attrs.get_id(name)
            facts["attributes"].append(
                [name, type_facts(attribute.get_type()), attribute.shape, self.content(node.attrs[name])]
            )
        if isinstance(node, h5py.Group):
            facts["links"] = list(self.links(node))
        elif isinstance(node, h5py.Dataset):
            settings = [
                "shape",
                "maxshape",
                "chunks",
                "compression",
                "compression_opts",
                "shuffle",
                "fletcher32",
                "scaleoffset",
            ]
            facts |= {setting: getattr(node, setting) for setting in settings}
            facts["layout"] = node.id.get_create_plist().get_layout()
            facts["type"] = type_facts(node.id.get_type())
            facts["values"] = self.content(node[()])
            if node.dtype.kind in "iufcbS":
                facts["fill"] = self.content(node.fillvalue)
        else:
            facts["type"] = type_facts(node.id)
        return facts


def snapshot(file):
    if not isinstance(file, h5py.File):
        with h5py.File(file, "r") as opened:
            return snapshot(opened)
    view = Snapshot(file)
    return {path: view.describe(file[path or "/"]) for path in view.paths.values()}


def assert_same(file, expected_file, context=""):
    found, expected = snapshot(file), snapshot(expected_file)
    for path, facts in expected.items():
        for fact, value in facts.items():
            assert found.get(path, {}).get(fact) == value, f"{fact} of {path}: {found.get(path)}, not {value} {context}"
    assert list(found) == list(expected), context
