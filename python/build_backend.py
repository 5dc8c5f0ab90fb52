"""How pip builds h5zarr: scikit-build-core, and then auditwheel, so that the wheel carries the libraries it needs.

Users of PyPI's h5py seldom have HDF5's headers. Where the machine cannot build the wheel but has a conda tool,
`./dev wheel` builds it in a temporary environment instead. H5ZARR_NO_CONDA=1 forbids that.
"""

import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from scikit_build_core import build as scikit_build
from scikit_build_core.build import (  # noqa: F401 (these hooks are used as they are)
    build_sdist,
    get_requires_for_build_sdist,
    get_requires_for_build_wheel,
    prepare_metadata_for_build_wheel,
)

Settings = dict[str, str | list[str]] | None


def build_wheel(wheel_directory: str, config_settings: Settings = None, metadata_directory: str | None = None) -> str:
    with tempfile.TemporaryDirectory() as plain, tempfile.TemporaryDirectory() as finished:
        try:
            name = scikit_build.build_wheel(plain, config_settings, metadata_directory)
        except SystemExit:  # CMake has said what is missing
            if os.environ.get("H5ZARR_NO_CONDA"):
                raise
            if not any(map(shutil.which, ("micromamba", "mamba", "conda"))):
                sys.exit("h5zarr: with micromamba, mamba or conda on PATH, this build would fetch what it lacks.")
            build_with_conda(finished)
        else:
            bundle_libraries(Path(plain, name), finished)
        (wheel,) = Path(finished).glob("*.whl")
        shutil.copy(wheel, wheel_directory)
        return wheel.name


def bundle_libraries(wheel: Path, destination: str) -> None:
    """The libraries get names of their own, so they cannot clash with those that Python or other wheels load."""
    repair = [sys.executable, "-m", "auditwheel", "repair", "--exclude", "libh5zarr-placeholder-*"]
    subprocess.run([*repair, "--wheel-dir", destination, wheel], check=True)


def build_with_conda(destination: str) -> None:
    print("h5zarr: building in a temporary conda-forge environment instead", file=sys.stderr)
    # These would carry pip's isolated build environment into the other Python.
    environment = {k: v for k, v in os.environ.items() if k not in ("PYTHONPATH", "PIP_BUILD_TRACKER")}
    # Not under /tmp: the bundled OpenSSL remembers this path for its settings, so others must not be able to make it.
    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
    cache.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix="h5zarr-", dir=cache) as home:
        subprocess.run(["bash", "dev", "wheel", destination], env=environment | {"H5ZARR_HOME": home}, check=True)
