"""What is kept between runs, and under which keys.

A reducer's output is keyed by a hash of the data that it was shown. An experiment's plain results,
which hold that hash, are keyed by the state of its files, so that a rerun need not read them.
"""

import hashlib
import time
from collections.abc import Mapping

from splitbench.contract.arrays import Floats
from splitbench.corpus.units.records import Summary
from splitbench.corpus.units.schema import Schema
from splitbench.corpus.units.survey import Survey, is_streamed
from splitbench.reduction.chains import Reducer, most_needed
from splitbench.reduction.code import core_version, libraries_version
from splitbench.reduction.plain import Plain
from splitbench.reduction.store import Store
from splitbench.splitting.partitions import PartitionScheme
from splitbench.tables import Table


class Files:
    """The state of the files that a run streams, as it was before the run read any."""

    def __init__(self, table: Table) -> None:
        self._states = table.file_states()
        self._looked = time.time_ns()

    def identity(self, piece: Table) -> str | None:
        """Key a piece of a file, unless that is so new that an edit might leave its state as is."""
        file = piece.sources[0].file
        if not (file and is_streamed(piece)) or (state := self._states[file]) is None:
            return None
        tick = 2 * 10**9 if state[-1] % 10**6 == 0 else 2 * 10**7
        return _key(piece, state) if self._looked - state[-1] > tick else None


class Cache:
    """One run's use of a store. With none, it finds and keeps nothing."""

    def __init__(
        self,
        store: Store | None,
        reducers: Mapping[str, Reducer],
        codes: Mapping[str, str | None],
        plan: PartitionScheme,
        schema: Schema,
        survey: Survey,
        files: Files,
    ) -> None:
        self._store, self._reducers, self._survey = store, reducers, survey
        self._piece_keys = [files.identity(piece) for piece in survey.pieces]
        self._codes = {label: code for label, code in codes.items() if code and store}
        self._settings = store and _key(core_version(), libraries_version(), plan)
        self._reading = _key(schema, most_needed(reducers))

    @property
    def keeps_outputs(self) -> bool:
        return bool(self._codes)

    def plain(self, experiment: str) -> Plain | None:
        if not (self._store and (key := self._plain_key(experiment))):
            return None
        if (found := self._store.get(key)) is None:
            return None
        (summary, digests), values = found
        return Plain(Summary.from_dict(summary), values, digests)

    def outputs(self, plain: Plain) -> dict[str, Floats]:
        if not (self._store and plain.digests):
            return {}
        found = {label: self._store.get(self._output_key(plain, label)) for label in self._codes}
        return {label: entry[1] for label, entry in found.items() if entry}

    def keep(self, plain: Plain, outputs: Mapping[str, Floats]) -> None:
        if not self._store:
            return
        if key := self._plain_key(plain.summary.experiment):
            self._store.put(key, [plain.summary.to_dict(), plain.digests], plain.values)
        for label in self._codes.keys() & outputs.keys():
            self._store.put(self._output_key(plain, label), None, outputs[label])
        self._store.flush()

    def _output_key(self, plain: Plain, label: str) -> str:
        return _key(self._settings, plain.digests[self._reducers[label].needs], self._codes[label])

    def _plain_key(self, experiment: str) -> str | None:
        sources = [self._piece_keys[place] for place in self._survey.extents[experiment].spans]
        return _key(self._settings, self._reading, experiment, sources) if all(sources) else None


def _key(*parts: object) -> str:
    return hashlib.sha256(ascii(parts).encode()).hexdigest()
