"""Programs that use no store. `python ordinary_programs.py NAME ARGUMENT...` prints all that one of them can see."""

import ctypes
import os
import shutil
import sys
from pathlib import Path

import h5py
import numpy as np
from support import call, hid

hdf5 = ctypes.PyDLL(h5py.h5p.__file__, use_errno=True)
READ, WRITE, TRUNCATE, EXCLUSIVE = 0, 1, 2, 4


def show(label, action):
    try:
        outcome = repr(action())
    except Exception as error:
        outcome = f"{type(error).__name__} {getattr(error, 'errno', None)} {error}"
    print(label, outcome, flush=True)


def show_c(function, *arguments):
    """With HDF5's own report of a failure, and errno."""
    entry = hdf5[function]
    entry.restype = hid if function in ("H5Fopen", "H5Fcreate") else ctypes.c_int
    ctypes.set_errno(0)
    result = entry(*(hid(value) if isinstance(value, int) else value for value in arguments))
    print(function, arguments, min(result, 1), ctypes.get_errno() if result < 0 else "", flush=True)
    if result < 0:
        hdf5.H5Eprint2(hid(0), None)
    elif entry.restype is hid:
        hdf5.H5Fclose(hid(result))


def use(name, mode, **settings):
    with h5py.File(name, mode, **settings) as file:
        if mode != "r":
            file[f"n{len(file)}"] = 1
        return file.mode, file.filename, file.driver, list(file)


def names():
    """Each way to open, create, test and delete, on each kind of name."""
    use("model.h5", "w")
    use("block.h5", "w", userblock_size=1024)
    with h5py.File("mention.h5", "w") as file:
        file.attrs["about"] = "h5zarr_store"
    kinds = {
        "absent.h5": lambda name: None,
        "no/folder.h5": lambda name: None,
        "model.h5/below": lambda name: None,
        "x" * 300: lambda name: None,
        "folder": os.mkdir,
        "empty.h5": lambda name: Path(name).touch(),
        "text.h5": lambda name: Path(name).write_text("no HDF5 " * 99),
        "cut.h5": lambda name: Path(name).write_bytes(Path("model.h5").read_bytes()[:900]),
        "loop.h5": lambda name: os.symlink(name, name),
        "plain.h5": lambda name: shutil.copy("model.h5", name),
        "almost.h5": lambda name: shutil.copy("mention.h5", name),
        "renamed.zarr": lambda name: shutil.copy("model.h5", name),
        "renamed.zarr.zip": lambda name: shutil.copy("model.h5", name),
        "block.ZARR": lambda name: shutil.copy("block.h5", name),
        "linked.zarr": lambda name: os.symlink(shutil.copy("model.h5", "target.h5"), name),
    }
    actions = [lambda name, mode=mode: show(mode, lambda: use(name, mode)) for mode in ("r", "r+", "a", "w", "x")]
    actions += [
        lambda name: show("is_hdf5", lambda: h5py.is_hdf5(name)),
        lambda name: show("core", lambda: use(name, "r", driver="core")),
        lambda name: show_c("H5Fopen", name.encode(), READ, 0),
        lambda name: show_c("H5Fcreate", name.encode(), EXCLUSIVE, 0, 0),
        lambda name: show_c("H5Fis_accessible", name.encode(), 0),
        lambda name: show_c("H5Fdelete", name.encode(), 0),
    ]
    for name, make in kinds.items():
        for action in actions:
            make(name)
            action(name)
            print(name, os.path.isfile(name), os.path.isdir(name), flush=True)
            if os.path.lexists(name):
                (os.rmdir if os.path.isdir(name) else os.remove)(name)
    url = f"file://{os.getcwd()}/model.h5"
    for mode in "r", "w":
        show("URL", lambda mode=mode: use(url, mode))
    with h5py.File("model.h5") as file:
        show("kept", lambda: list(file))
        show("already open", lambda: use("model.h5", "r+"))
        show("already open", lambda: use("model.h5", "w"))


def objects():
    """Links, virtual datasets and references among ordinary files, and calls that fail."""
    with h5py.File("part.h5", "w") as file:
        file["a"] = np.arange(3)
    os.rename("part.h5", "part.zarr")
    layout = h5py.VirtualLayout((4, 3), "i8")
    for row, (name, path) in enumerate([("part.zarr", "a"), ("gone.h5", "a"), ("part.zarr", "gone"), (".", "far")]):
        layout[row] = h5py.VirtualSource(name, path, (3,))
    with h5py.File("main.h5", "w", libver="latest") as file:
        file.create_virtual_dataset("virtual", layout, fillvalue=-1)
        file["far"], file["broken"] = h5py.ExternalLink("part.zarr", "a"), h5py.ExternalLink("gone.h5", "a")
        file["loop"] = h5py.SoftLink("/loop")
        raw = file.create_dataset("raw", data=[5], external="raw.bin", efile_prefix=os.getcwd())
        show("raw", lambda: raw[:])
        file.create_dataset("unwritten", (2,), "i4")
        file.create_dataset("growing", data=[1], maxshape=(None,), compression="gzip")
        file.create_dataset("bad", (4,), "i4", chunks=(4,), compression="gzip").id.write_direct_chunk((0,), b"rubbish")
        file.attrs["to"] = file["growing"].ref
        file.swmr_mode = True
        file["growing"].resize((2,))
    for settings in {}, {"swmr": True}, {"driver": "core"}, {"locking": False}:
        with h5py.File("main.h5", **settings) as file:
            for name in [*file, "absent", "new\nline"]:
                show(name, lambda name=name: file[name][...].tolist())
            show("reference", lambda: file[file.attrs["to"]].name)
            show("write", lambda: file["virtual"].__setitem__(0, 1))
            virtual = file["virtual"]
            show("open ids", lambda virtual=virtual: (virtual[0], h5py.h5f.get_obj_count(types=h5py.h5f.OBJ_ALL)))
    with open("main.h5", "rb") as stream, h5py.File(stream) as file:
        show("file object", lambda: file["growing"][:])
    for degree in h5py.h5f.CLOSE_WEAK, h5py.h5f.CLOSE_SEMI, h5py.h5f.CLOSE_STRONG:
        fapl = h5py.h5p.create(h5py.h5p.FILE_ACCESS)
        fapl.set_fclose_degree(degree)
        with h5py.File(h5py.h5f.open(b"main.h5", READ, fapl)) as file:
            show("close degree", lambda: file["virtual"][:].tolist())
    orphan = h5py.File("main.h5", "r+")["virtual"]
    show("with no file id", lambda: (orphan[:].tolist(), h5py.h5f.get_obj_count(), orphan.id.close()))
    show("sources are closed", lambda: use("part.zarr", "w"))


def older_calls():
    """Calls that h5py does not wrap, and in which HDF5 itself makes ids or asks for the native connector."""
    use("inner.h5", "w")
    with h5py.File("outer.h5", "w", libver="latest") as outer, h5py.File("inner.h5", "r+") as inner:
        group, outer["type"] = outer.create_group("mount"), np.dtype("i2")
        data = outer.create_dataset("a", data=[1, 2], dtype=outer["type"], chunks=(1,))
        outer["far"] = h5py.ExternalLink("inner.h5", "/")
        status, image = np.zeros(99, "u8"), np.zeros(1 << 16, "u1")
        for function, *arguments in (
            ("H5Fmount", outer, b"mount", inner, 0),
            ("H5Lexists", outer, b"mount/n0", 0),
            ("H5Funmount", outer, b"mount"),
            ("H5Funmount", outer, b"mount"),
            ("H5Gget_objinfo", outer, b"a", 1, status),
            ("H5Gget_objinfo", outer, b"absent", 1, status),
            ("H5Gget_num_objs", outer, status),
            ("H5Glink", outer, 0, b"a", b"b"),
            ("H5Gmove", outer, b"b", b"far/c"),
            ("H5Ocopy", outer, b"a", inner, b"copy", 0, 0),
            ("H5Fget_file_image", inner, image, image.size),
            ("H5Odisable_mdc_flushes", data),
            ("H5Oenable_mdc_flushes", data),
            ("H5Fclear_elink_file_cache", outer),
            *((name, each) for name in ("H5Oflush", "H5Orefresh") for each in (data, group, outer["type"])),
        ):
            show(function, lambda function=function, arguments=arguments: (call(function, *arguments), status[2:5]))
        by_address = call("H5Oopen_by_addr", outer, h5py.h5o.get_info(data.id).addr, returns=hid)
        show("by address", lambda: h5py.Dataset(h5py.h5d.DatasetID(by_address))[:])
        show("file of", lambda: (outer["far/n0"].file.filename, h5py.File(outer.id.reopen())["a"] == data))
    with h5py.File("outer.h5", swmr=True) as file:
        data = file["a"]
        show("refresh", lambda: (data.refresh(), data[:], call("H5Orefresh", file["mount"])))


def ros3(*urls):
    for url in urls:
        show(url, lambda url=url: use(url, "r", driver="ros3", aws_region=b"eu-west-1"))


def netcdf(*urls):
    import netCDF4

    def read(url):
        with netCDF4.Dataset(url) as file:
            return {name: data[:].tolist() for name, data in file.variables.items()}

    local = f"file://{os.getcwd()}/own.zarr#mode=nczarr,file"
    for name in local, "own.nc":
        with netCDF4.Dataset(name, "w") as file:
            file.createDimension("x", 2)
            file.createVariable("a", "i4", "x")[:] = [1, 2]
    for url in local, "own.nc", "absent.nc", *urls:
        show(url, lambda url=url: read(url))


if __name__ == "__main__":
    globals()[sys.argv[1]](*sys.argv[2:])
