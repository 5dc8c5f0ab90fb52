"""`python get_micromamba.py SPEC PREFIX` installs micromamba from conda-forge. `./dev` runs it beside py-rattler."""

import asyncio
import sys
from pathlib import Path

import rattler


async def install(spec: str, prefix: Path) -> None:
    cache = prefix.with_name("cache")
    records = await rattler.solve(
        ["conda-forge"],
        [spec],
        gateway=rattler.Gateway(cache_dir=cache),
        virtual_packages=rattler.VirtualPackage.detect(),
    )
    await rattler.install(records, target_prefix=prefix, cache_dir=cache, show_progress=False)


asyncio.run(install(sys.argv[1], Path(sys.argv[2])))
