"""``python -m splitbench``."""

import os
import sys

if __name__ == "__main__":
    # ``-m`` puts the current folder first, where a file such as random.py would hide Python's own.
    if sys.path[0] == os.getcwd():  # noqa: PTH109 (pathlib could be hidden too)
        sys.path.append(sys.path.pop(0))
    from splitbench.cli.main import entry

    raise SystemExit(entry())
