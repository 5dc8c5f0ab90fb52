"""Runs the engine's test programs for stores, which H5ZARR_BUILD_DIR holds."""

import os
import subprocess
from pathlib import Path

from servers import ISOLATION

PROGRAMS = Path(os.environ.get("H5ZARR_BUILD_DIR", Path(__file__).parents[3] / "build/default"), "tests/engine/store")


def run_program(name, arguments, env, value=b""):
    own = {key: text for key, text in os.environ.items() if not key.startswith(("AWS_", "H5ZARR_HTTP_"))}
    env = own | ISOLATION | env
    return subprocess.run(
        [PROGRAMS / name, *map(str, arguments)], env=env, input=value, capture_output=True, timeout=120
    )


class StoreTool:
    """Makes calls on one store, each in a new process."""

    def __init__(self, url, env=None, options=""):
        self.url, self.env, self.options = url, env or {}, options

    def run(self, *call, value=b""):
        return run_program("store_tool", [self.url, self.options, *call], self.env, value)

    def __call__(self, *call, value=b""):
        result = self.run(*call, value=value)
        assert result.returncode == 0, result.stderr.decode()
        return result.stdout

    def error(self, *call, value=b""):
        """The call must fail. Returns "fault: message", after anything that was logged."""
        result = self.run(*call, value=value)
        assert result.returncode == 1, result
        return result.stderr.decode()
