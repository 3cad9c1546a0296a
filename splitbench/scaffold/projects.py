"""Write a small installable package around one working plugin."""

import os
from pathlib import Path

from splitbench.contract.errors import InputError, unknown_name
from splitbench.scaffold.kinds import KINDS
from splitbench.scaffold.names import Names
from splitbench.scaffold.source import checked_source, installed_source
from splitbench.storage import files


def new(
    name: str,
    kind: str = "estimator",
    *,
    directory: str | os.PathLike[str] | None = None,
    source: str | None = None,
) -> Path:
    """Start a plugin package, with an entry point, tests, a registry and a CI workflow.

    Parameters
    ----------
    name
        The plugin's name, such as ``"soft-shrink"``. ``splitbench-`` before it names the package.
    kind
        ``"estimator"``, ``"rule"``, ``"stopping-rule"``, ``"unit-level"``,
        ``"experiment-level"``,
        ``"performance-function"`` or ``"protocol"``.
    directory
        The project's folder; by default ``name``. It must be new, or empty but for ``.git``.
    source
        Where its CI gets splitbench, as pip takes it. By default the repository that this
        installation came from, or else the workflow's variable ``SPLITBENCH_SOURCE``.

    Returns
    -------
    pathlib.Path
        The project's folder.

    Examples
    --------
    >>> (new("soft-shrink") / "registry.toml").exists()
    True
    """
    if kind not in KINDS:
        raise unknown_name("kind", kind, KINDS)
    names = Names.of(name)
    texts = _texts(names, kind, installed_source() if source is None else checked_source(source))
    folder = Path(name if directory is None else directory)
    try:
        if folder.exists() and (folder.is_file() or {p.name for p in folder.iterdir()} - {".git"}):
            raise InputError(
                f"{folder} already exists, and nothing was written. Choose another name, or an "
                "empty folder with --directory."
            )
        for path, text in texts.items():
            (folder / path).parent.mkdir(parents=True, exist_ok=True)
            files.write_text(folder / path, text)
    except OSError as error:
        raise InputError(f"Cannot write {folder}: {error.strerror}.") from error
    return folder


def _texts(names: Names, kind: str, source: str | None) -> dict[str, str]:
    import jinja2

    # The usual delimiters belong to GitHub's workflows.
    templates = jinja2.Environment(
        loader=jinja2.PackageLoader("splitbench.scaffold"),
        variable_start_string="{=",
        variable_end_string="=}",
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        keep_trailing_newline=True,
    )
    paths = {
        "pyproject.toml": "pyproject.toml",
        f"src/{names.module}/__init__.py": f"kinds/{kind}.py",
        "tests/test_plugin.py": "test_plugin.py",
        "registry.toml": "registry.toml",
        "README.md": "README.md",
        ".gitignore": "gitignore",
        ".github/workflows/test.yml": "workflow.yml",
    }
    values = {"names": names, "kind": kind, "about": KINDS[kind], "source": source}
    return {
        path: templates.get_template(f"{template}.jinja").render(values)
        for path, template in paths.items()
    }
