"""The `latimer` command, as the wheel installs it and as `python -m latimer` runs it."""

import signal
import sys

from . import _native


def main() -> None:
    """Run the command, and exit with its status."""
    # Python's own handler would only note Ctrl-C until the command has ended.
    if signal.getsignal(signal.SIGINT) is signal.default_int_handler:
        signal.signal(signal.SIGINT, signal.SIG_DFL)
    sys.exit(_native.run_command(["latimer", *sys.argv[1:]]))


if __name__ == "__main__":
    main()
