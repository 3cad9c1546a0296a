"""``python -m splitbench``."""

from splitbench.cli.main import entry

if __name__ == "__main__":
    raise SystemExit(entry())
