"""Whole experiments and files that were given twice."""

import re

import numpy as np

from splitbench.corpus.candidates import COPIED, Candidates
from splitbench.corpus.corpus import Corpus
from splitbench.corpus.sheet import BY_HAND
from splitbench.storage import keys
from splitbench.tables import FILENAME, plain_name

_COPY_NAME = re.compile(r"(?i)\(\d+\)$|(^|[\W_])(copy|kopie|copie|copia|dup|duplicate)([\W_\d]|$)")


def leave_out_copied_experiments(found: Candidates, source: Corpus) -> None:
    """Leave out a file that has all the numbers of another, or an experiment named as a copy."""
    by_file, mode = source.roles.get("experiment") == FILENAME, source.options.repeats
    names = found.names.get("experiment", np.empty(0))
    if mode == "keep" or not 0 < len(names) <= BY_HAND:
        return
    hashes = found["group"].astype(np.uint64)
    for name in ("estimate", "variance"):
        bits = found[name].astype(np.float32).view(np.uint32)
        hashes = keys.mix(keys.mix(hashes), bits.astype(np.uint64))
    content = np.zeros(len(names), dtype=np.uint64)
    np.add.at(content, found["experiment"], hashes)
    _, same, counts = np.unique(content, return_inverse=True, return_counts=True)
    twins = np.flatnonzero((counts[same] > 1) & (content != 0))
    copied, seen = np.zeros(len(names), dtype=bool), dict[int, set[str]]()
    for k in sorted(twins, key=lambda k: (len(names[k]), names[k])):
        certain = mode == "drop" or (by_file and len(counts) > 2) or _COPY_NAME.search(names[k])
        earlier, name = seen.setdefault(same[k], set()), plain_name(names[k])
        copied[k] = name in earlier or bool(earlier and certain)
        earlier.add(name)
    found.leave_out(copied[found["experiment"]], COPIED)
