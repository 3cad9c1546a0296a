"""Where a new project's README and CI get splitbench from.

splitbench is on no package index, so its bare name could install a stranger's package.
"""

import json
import re
from importlib import metadata

from splitbench.contract.errors import InputError

#: What can stand in single quotes in a shell and in a workflow, and mean the same.
_QUOTABLE = re.compile(r"[\w./~][\w.+:/@=#&%~<>!,\[\] -]*")
_SECRET = re.compile(r"https?://[^/]*@|://[^/]*:[^/]*@")


def checked_source(source: str) -> str:
    if _SECRET.search(source):
        raise InputError(
            "--source holds a user name or a password, which would be written into the project. "
            "Leave them out, and let git's credential helper supply them."
        )
    if not _QUOTABLE.fullmatch(source):
        raise InputError(
            f"--source must be one thing that pip can install, such as git+https://… or the URL "
            f"of a wheel, not {source!r}."
        )
    return source


def installed_source() -> str | None:
    """The repository and commit of this installation, by PEP 610, if CI could reach them."""
    record = json.loads(metadata.distribution("splitbench").read_text("direct_url.json") or "{}")
    if "vcs_info" not in record or record["url"].startswith("file:"):
        return None
    source = "{vcs}+{url}@{commit_id}".format(url=record["url"], **record["vcs_info"])
    if record.get("subdirectory"):
        source += f"#subdirectory={record['subdirectory']}"
    return source if _QUOTABLE.fullmatch(source) and not _SECRET.search(source) else None
