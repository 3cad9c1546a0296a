"""Run every benchmark, or those that are named: ``python -m tests.benchmarks [AREA ...]``."""

import subprocess
import sys

AREAS = (
    "leaderboard",
    "hindsight",
    "stopping",
    "fitted",
    "production",
    "units",
    "reading",
    "warehouse",
    "regression",
    "league",
    "chains",
    "reports",
    "h2h",
    "authoring",
)


def main():
    failed = False
    for area in sys.argv[1:] or AREAS:
        print(f"\n== {area}", flush=True)
        # A fresh interpreter each, so that one's memory and caches cannot help or hurt the next.
        failed |= bool(
            subprocess.run([sys.executable, "-m", f"tests.benchmarks.{area}"]).returncode
        )
    return failed


if __name__ == "__main__":
    sys.exit(main())
