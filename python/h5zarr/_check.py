"""`python -m h5zarr check`: has each HDF5 client write a store, and explains what stands in the way."""

import os
import re
import shlex
import subprocess
import sys
import tempfile
from pathlib import Path

from h5zarr._hdf5 import installed_clients
from h5zarr._settings import CONNECTOR, PLUGIN_PATH, is_selected, plugin_folder, variables

# For each client: an expression for its HDF5's version, and a statement that creates a file.
PROBES = {
    "h5py": ("h5py.version.hdf5_version", "h5py.File('probe.zarr', 'w').close()"),
    "netCDF4": ("netCDF4.__hdf5libversion__", "netCDF4.Dataset('probe.zarr', 'w').close()"),
}


def problem_with_variables() -> str | None:
    """HDF5 may not survive starting with these wrong, so they are judged before any client runs."""
    if CONNECTOR not in os.environ:
        return None
    if not is_selected():
        return f"{CONNECTOR} is {os.environ[CONNECTOR]!r}, but must start with the word zarr"
    folders = filter(None, os.environ.get(PLUGIN_PATH, "").split(os.pathsep))
    if not any(Path(folder, "libh5zarr.so").exists() for folder in folders):
        return f"no folder on {PLUGIN_PATH} holds the plugin. Add {plugin_folder()}"
    return None


def run_python(source: str, environment: dict[str, str], folder: str) -> subprocess.CompletedProcess[str]:
    command = [sys.executable, "-c", source]
    return subprocess.run(command, env=environment, cwd=folder, capture_output=True, text=True, errors="replace")


def cause_of(failure: subprocess.CompletedProcess[str]) -> str:
    """The plugin's own message, or else Python's last line."""
    lines = failure.stderr.strip().splitlines() or [f"it ended with status {failure.returncode}"]
    return next((line for line in lines if line.startswith("h5zarr: ")), lines[-1])


def try_client(name: str) -> tuple[bool, str]:
    version_source, create_source = PROBES[name]
    without_connector = {key: value for key, value in os.environ.items() if key != CONNECTOR}
    with_connector = dict(os.environ) if is_selected() else os.environ | variables()
    with tempfile.TemporaryDirectory() as folder:
        asked = run_python(f"import {name}; print({version_source})", without_connector, folder)
        if asked.returncode != 0:
            return False, f"{name} cannot be imported, even without h5zarr: {cause_of(asked)}"
        client = f"{name} with HDF5 {asked.stdout.strip()}"
        if not re.match(r"1\.14\.|2\.", asked.stdout):
            return False, f"{client}: h5zarr needs HDF5 1.14 or 2.x. Try: pip install --upgrade {name}"
        created = run_python(f"import {name}; {create_source}", with_connector, folder)
        if created.returncode != 0:
            return False, f"{client} cannot write a store: {cause_of(created)}"
        if not Path(folder, "probe.zarr").is_dir():
            return False, f"{client} did not load the plugin, and wrote an ordinary file. Is HDF5_PLUGIN_PRELOAD set?"
    return True, f"{client} writes a store"


def check() -> bool:
    """Prints a line for each finding, and returns whether all is well."""
    print(f"plugin folder: {plugin_folder()}")
    if problem := problem_with_variables():
        findings = [(False, problem)]
    else:
        findings = [try_client(name) for name in installed_clients()]
    for is_well, text in findings:
        print("ok:" if is_well else "problem:", text)
    if not findings:
        print("problem: neither h5py nor netCDF4 is installed, so there is nothing to try. Try: pip install h5py")
    if CONNECTOR not in os.environ:
        print(
            f"note: {CONNECTOR} is not set, so the connector is off. Use `python -m h5zarr run CMD...`, call "
            f"h5zarr.enable(), or:\n  export {CONNECTOR}=zarr {PLUGIN_PATH}={shlex.quote(variables()[PLUGIN_PATH])}"
        )
    return bool(findings) and all(is_well for is_well, _ in findings)
