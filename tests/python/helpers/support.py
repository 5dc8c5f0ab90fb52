"""What many tests need: a store opened with options, and other programs run with the connector."""

import ctypes
import importlib
import os
import subprocess
import sys
import textwrap
from pathlib import Path

import h5py
import pytest

# h5py's extension modules lead to the HDF5 library that they are linked with.
hdf5 = ctypes.PyDLL(h5py.h5p.__file__)
hid = ctypes.c_int64

HELPERS = Path(__file__).parent
# The default environment has every other program and server that tests use. The MPI one has only what it needs.
IS_MPI = h5py.get_config().mpi


def need(module):
    """Imports a package of the default environment. Only the MPI environment may lack it."""
    return pytest.importorskip(module) if IS_MPI else importlib.import_module(module)


def open_file(name, mode="r", options=""):
    """h5py.File, with the option text that would follow the connector's name in HDF5_VOL_CONNECTOR."""
    fapl = h5py.h5p.create(h5py.h5p.FILE_ACCESS)
    connector = hid()
    assert hdf5.H5Pget_vol_id(hid(fapl.id), ctypes.byref(connector)) == 0
    assert hdf5.H5Pset_vol(hid(fapl.id), connector, options.encode()) == 0
    hdf5.H5VLclose(connector)
    if mode == "w":
        return h5py.File(h5py.h5f.create(os.fsencode(name), fapl=fapl))
    intent = {"r": h5py.h5f.ACC_RDONLY, "r+": h5py.h5f.ACC_RDWR}[mode]
    return h5py.File(h5py.h5f.open(os.fsencode(name), intent, fapl=fapl))


def run(*command, options="", env=None, check=True, **arguments):
    """Runs a program with the connector selected, and returns the finished process with its output as text."""
    variables = {**os.environ, "HDF5_VOL_CONNECTOR": f"zarr {options}".strip(), **(env or {})}
    arguments.setdefault("timeout", 120)
    done = subprocess.run(list(map(str, command)), env=variables, capture_output=True, text=True, **arguments)
    assert not check or done.returncode == 0, f"exit {done.returncode}\n{done.stdout[-2000:]}\n{done.stderr[-4000:]}"
    return done


def run_python(source, *arguments, **settings):
    """Runs Python source in a process of its own."""
    return run(sys.executable, "-c", textwrap.dedent(source), *arguments, **settings)


def call(name, *arguments, returns=ctypes.c_int, library=hdf5):
    """Calls a function of HDF5 that h5py does not wrap. h5py's objects and Python's ints are passed as 64 bits."""

    def as_c(value):
        while hasattr(value, "id"):
            value = value.id
        if hasattr(value, "ctypes"):
            return ctypes.c_void_p(value.ctypes.data)
        return hid(value) if isinstance(value, int) else value

    function = library[name]
    function.restype = returns
    result = function(*map(as_c, arguments))
    if result < 0:
        hdf5.H5Eprint2(hid(0), None)
        raise OSError(f"{name} failed")
    return result
