"""Fresh virtual environments, as a user would have."""

import os
import subprocess
import sys
from pathlib import Path

from uv import find_uv_bin

CHECKOUT = Path(__file__).resolve().parents[2]
UV = find_uv_bin()


class Environment:
    def __init__(self, folder, *options):
        subprocess.run([UV, "venv", "-q", "--python", sys.executable, *options, folder], check=True)
        self.folder = folder
        self.variables = {
            k: v for k, v in os.environ.items() if not k.startswith(("PYTHON", "PYTEST"))
        }
        self.variables |= {
            "VIRTUAL_ENV": str(folder),
            "PATH": os.pathsep.join([str(folder / "bin"), os.environ["PATH"]]),
            "GIT_CONFIG_GLOBAL": os.devnull,
        }
        for role in ("AUTHOR", "COMMITTER"):
            self.variables |= {f"GIT_{role}_NAME": "test", f"GIT_{role}_EMAIL": "test@example.com"}

    def run(self, *words, cwd=None, status=0):
        """Return a command's standard output, once it has exited with ``status``."""
        done = subprocess.run(
            words, cwd=cwd or self.folder, env=self.variables, capture_output=True, text=True
        )
        assert done.returncode == status, f"{words}\n{done.stdout}\n{done.stderr}"
        return done.stdout

    def build(self, project, into):
        self.run(UV, "build", "--wheel", "--out-dir", into, project)
        (wheel,) = into.glob("*.whl")
        return wheel

    def install(self, *requirements):
        self.run(UV, "pip", "install", *requirements)
