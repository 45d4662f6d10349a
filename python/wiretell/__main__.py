"""The command `wiretell`."""

import signal
import sys

from . import _native


def main() -> int:
    """Runs the command line, and gives its exit status."""
    # Python's own handler would wait for the command to return.
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    return _native.run(["wiretell", *sys.argv[1:]], _native.__file__)


if __name__ == "__main__":
    sys.exit(main())
