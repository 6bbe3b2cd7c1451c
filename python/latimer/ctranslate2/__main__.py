"""Runs a program with Latimer in CTranslate2's place."""

import runpy
import sys
from pathlib import Path

from . import install

USAGE = "usage: python -m latimer.ctranslate2 (SCRIPT | -m MODULE) [ARGUMENT ...]"


def main() -> None:
    """Run a script or a module as `python` would."""
    install()
    match sys.argv[1:]:
        case ["-m", module, *arguments]:
            sys.argv = [module, *arguments]
            runpy.run_module(module, run_name="__main__", alter_sys=True)
        case [script, *arguments] if not script.startswith("-"):
            sys.argv = [script, *arguments]
            if not sys.flags.safe_path:
                sys.path[0] = str(Path(script).resolve().parent)
            runpy.run_path(script, run_name="__main__")
        case _:
            sys.exit(USAGE)


if __name__ == "__main__":
    main()
