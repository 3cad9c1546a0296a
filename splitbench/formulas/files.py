"""The model file: a formula with what it means, as JSON. The manual describes format 1."""

import json
import os
from pathlib import Path
from typing import Any

import attrs

from splitbench.contract.errors import InputError
from splitbench.contract.outputs import OUTPUTS
from splitbench.formulas.export import Accuracy
from splitbench.formulas.formula import Formula
from splitbench.storage.files import head, write_text
from splitbench.storage.schemas import structure

FORMAT = 1
_TYPE = "splitbench model"
_MOST_BYTES = 10_000_000


@attrs.frozen(kw_only=True)
class Provenance:
    """What a model was fitted on, and by which versions."""

    corpus: str
    metric: str | None
    tests: int
    experiments: int
    reading: dict[str, Any]
    versions: dict[str, str | None]


@attrs.frozen(kw_only=True)
class ModelFile:
    """``kind`` says what the formula gives: an estimate, or a rule's probability of launching."""

    methodology: str
    kind: str = attrs.field(validator=attrs.validators.in_(tuple(OUTPUTS)))
    fitted_on: Provenance
    accuracy: Accuracy
    formula: Formula


def is_model(path: str | os.PathLike[str]) -> bool:
    return f'"{_TYPE}"' in head(Path(path))


def write(stored: ModelFile, path: str | os.PathLike[str]) -> None:
    """Write a key, and a step of the formula, to each line. Only a model is ever replaced."""
    if head(Path(path)) and not is_model(path):
        raise InputError(f"{path} holds something other than a model. Write to another name.")
    about: dict[str, Any] = {"type": _TYPE, "format": FORMAT} | attrs.asdict(stored)
    steps = ",\n".join(f"    {json.dumps(step)}" for step in about.pop("formula")["steps"])
    lines = [f"  {json.dumps(key)}: {json.dumps(value)}," for key, value in about.items()]
    write_text(path, "\n".join(["{", *lines, '  "formula": [', steps, "  ]", "}\n"]))


def read(path: str | os.PathLike[str]) -> ModelFile:
    file = Path(path)
    try:
        if file.stat().st_size > _MOST_BYTES:
            raise ValueError(f"a model has at most {_MOST_BYTES:,} bytes")
        data = json.loads(file.read_bytes())
        if not isinstance(data, dict) or data.get("type") != _TYPE:
            raise ValueError("splitbench fit did not write it")
        if data.get("format") != FORMAT:
            raise ValueError(
                f"it has format {data.get('format')!r}, and this release reads {FORMAT}"
            )
        formula = Formula.checked(data.get("formula", ()))
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from error
    except (ValueError, TypeError, RecursionError) as error:
        raise InputError(f"{path} cannot be read as a model: {error}.") from error
    stored = structure(data | {"formula": {"steps": []}}, ModelFile, f"in {path}")
    return attrs.evolve(stored, formula=formula)
