"""The command line: `python -m h5zarr`."""

import argparse
import os
import signal
import sys

from h5zarr import plugin_folder, write_pointer
from h5zarr._check import check
from h5zarr._settings import variables


def parser() -> argparse.ArgumentParser:
    top = argparse.ArgumentParser(prog="python -m h5zarr", description="Let HDF5 programs use Zarr stores.")
    commands = top.add_subparsers(dest="command", required=True)
    commands.add_parser("path", help="print the folder to put on HDF5_PLUGIN_PATH")
    run = commands.add_parser("run", help="run a command with the connector on")
    run.add_argument("words", nargs=argparse.REMAINDER, metavar="CMD...")
    commands.add_parser("check", help="try the set-up, and explain what does not work")
    pointer = commands.add_parser("pointer", help="write a tiny HDF5 file that opens as a store, for netCDF")
    pointer.add_argument("path", help="the file to write")
    pointer.add_argument("store", help="a URL, or a path from that file's folder")
    return top


def run(words: list[str]) -> int:
    """Returns only if the command cannot start, with the status that a shell would give."""
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)  # Python ignores it, and the command would inherit that
    try:
        os.execvpe(words[0], words, os.environ | variables())
    except OSError as error:
        print(f"h5zarr: cannot run {words[0]}: {error.strerror}", file=sys.stderr)
        return 127 if isinstance(error, FileNotFoundError) else 126


def main() -> int:
    arguments = parser().parse_args()
    match arguments.command:
        case "path":
            print(plugin_folder())
        case "run":
            words = arguments.words[1:] if arguments.words[:1] == ["--"] else arguments.words
            return run(words) if words else parser().error("run needs a command")
        case "check":
            return 0 if check() else 1
        case "pointer":
            try:
                write_pointer(arguments.path, arguments.store)
            except OSError as error:
                sys.exit(f"h5zarr: {error}")
    return 0


if __name__ == "__main__":
    sys.exit(main())
