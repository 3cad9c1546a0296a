"""One name typed in two ways, such as ``Revenue`` and ``revenue``."""

import numpy as np
import pandas as pd

from splitbench.corpus.choices import combine
from splitbench.corpus.identity import least
from splitbench.corpus.repairs.totals import rows_of
from splitbench.corpus.sheet import BY_HAND, Sheet
from splitbench.tables import Labels
from splitbench.tables.names import spelling


def merge_spellings(sheet: Sheet) -> None:
    """Give such names their commonest spelling, unless two rows would then be for one thing."""
    roles = sheet.roles
    # Ids may differ by case alone. Only arms that need each other show them to be one.
    typed = ["experiment"] * (roles.shape == "arms" and "arm" in roles) + ["metric", "arm"]
    for role in typed:
        labels = sheet.labels(role)
        if labels is None or len(labels.names) > BY_HAND:
            continue
        words, distinct = pd.factorize(np.array([*map(spelling, labels.names)], object))
        if len(distinct) == len(words):
            continue
        others = {"experiment", "metric", "metric_type", "arm", "control"} - {role}
        apart = roles.all(*others, *["snapshot"] * (role != "experiment"))
        apart += tuple(name for name, _ in sheet.extra.by)
        experiment = sheet.labels("experiment") if role == "arm" else None
        word = combine(rows_of(labels, words + 1), experiment.codes if experiment else None)
        cell = combine(word, *(sheet.rows.labels(name).codes for name in apart))
        codes = labels.codes.astype(float)
        kept = np.bincount(word, codes != least(cell, codes))[word] > 0
        kept |= labels.codes < 0
        uses = np.bincount(labels.codes + 1)[1:]
        preferred = np.lexsort((labels.names.astype(str), -uses))
        best = preferred[least(word, np.argsort(preferred)[labels.codes] * 1.0).astype(int)]
        merged = np.where(kept, labels.codes, best)
        if (changed := merged != labels.codes).any():
            first = int(changed.argmax())
            was, now = labels.names[[labels.codes[first], merged[first]]]
            sheet.notes.append(
                f"The {role} {was!r} ({sheet.rows.short_place(first)}) is read as {now!r}."
            )
            sheet.rows = sheet.rows.relabelled(roles[role], Labels(merged, labels.names))
