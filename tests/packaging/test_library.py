"""The installed library, and what a wrong or missing dependency is told."""

import os
import re
import sys
from pathlib import Path

import h5py
import pytest
from newcomer import ROOT, WRITE_WITH_H5PY, assert_holds_field, shell, use_from_cmake

BUILD = Path(os.environ.get("H5ZARR_BUILD_DIR", ROOT / "build/default"))


@pytest.fixture(scope="module")
def prefix(tmp_path_factory):
    folder = tmp_path_factory.mktemp("prefix")
    shell("cmake", "--install", BUILD, "--prefix", folder, cwd=folder)
    return folder


def test_find_package(prefix, tmp_path):
    use_from_cmake(prefix, tmp_path)


def test_pkg_config(prefix, tmp_path):
    search = prefix / "lib/pkgconfig"
    flags = shell("pkg-config", "--cflags", "--libs", "h5zarr", cwd=tmp_path, PKG_CONFIG_PATH=search).split()
    sources = [ROOT / "examples/c/registered.c", ROOT / "examples/c/field.c"]
    compiler = "mpicc" if h5py.get_config().mpi else "cc"
    shell(compiler, *sources, *flags, f"-Wl,-rpath,{prefix}/lib", cwd=tmp_path, MPICH_CC="cc")
    shell("./a.out", cwd=tmp_path)
    assert_holds_field(tmp_path / "field.zarr")


def test_only_the_public_symbols_are_exported(prefix):
    exported = shell("nm", "--dynamic", "--defined-only", "--just-symbols", "lib/libh5zarr.so", cwd=prefix).split()
    declared = re.findall(r"^H5ZARR_API .*?(\w+)\(", (prefix / "include/h5zarr.h").read_text(), re.MULTILINE)
    assert sorted(exported) == sorted([*declared, "H5PLget_plugin_info", "H5PLget_plugin_type"])
    assert re.search(r"soname: \[libh5zarr\.so\.\d", shell("readelf", "--dynamic", "lib/libh5zarr.so", cwd=prefix))


def test_a_plugin_for_another_hdf5_says_so_and_writes_nothing(tmp_path):
    other = ROOT / "build/default/plugins"
    if BUILD.name != "mpi" or not other.exists():
        pytest.skip("needs the mpi environment, and the default one's build")
    variables = {"HDF5_VOL_CONNECTOR": "zarr threads=1", "HDF5_PLUGIN_PATH": other}
    output = shell(sys.executable, "-c", WRITE_WITH_H5PY, cwd=tmp_path, status=1, **variables)
    assert re.search(r"h5zarr: cannot work with HDF5 1\.14.*linked with HDF5 2\.", output)
    assert not any(tmp_path.iterdir())


def test_configuring_names_all_that_is_missing(tmp_path):
    hidden = ["-DCMAKE_DISABLE_FIND_PACKAGE_HDF5=ON", "-Dblosc_LIBRARY=OFF"]
    output = shell("cmake", "-S", ROOT, "-B", ".", *hidden, cwd=tmp_path, status=1)
    assert "HDF5 1.14 or 2.x" in output
    assert "libblosc-dev" in output
    assert "conda install -c conda-forge hdf5 blosc\n" in output


@pytest.mark.parametrize("advice", ["-DHDF5_ROOT={}", "-DCMAKE_PREFIX_PATH={}"])
def test_configuring_again_forgets_an_old_hdf5(tmp_path, advice):
    old, good = tmp_path / "old", os.environ["CONDA_PREFIX"]
    for folder in "include", "lib":
        (old / folder).mkdir(parents=True)
    for name in "include/hdf5.h", "include/H5pubconf.h", "lib/libhdf5.so":
        (old / name).write_text('#define H5_VERSION "1.10.8"\n')
    configure = ("cmake", "-S", ROOT, "-B", "build")
    assert "has HDF5 1.10.8" in " ".join(shell(*configure, f"-DHDF5_ROOT={old}", cwd=tmp_path, status=1).split())
    shell(*configure, advice.format(good), cwd=tmp_path)
    assert str(old) not in (tmp_path / "build/CMakeCache.txt").read_text()


def test_configuring_names_an_hdf5_that_is_too_old(tmp_path):
    (tmp_path / "FindHDF5.cmake").write_text("set(HDF5_FOUND TRUE)\nset(HDF5_VERSION 1.10.8)\n")
    output = shell("cmake", "-S", ROOT, "-B", "build", f"-DCMAKE_MODULE_PATH={tmp_path}", cwd=tmp_path, status=1)
    assert re.search(r"HDF5 1\.14 or 2\.x: .*has HDF5 1\.10\.8", output)
