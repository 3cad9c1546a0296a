import attrs
import pytest

from splitbench import InputError
from splitbench.storage.schemas import structure


@attrs.frozen
class Leaf:
    size: float
    tags: tuple[str, ...] = ()


@attrs.frozen
class Tree:
    leaves: tuple[Leaf, ...]
    name: str | None = None


def test_unknown_keys_are_passed_over_unless_it_is_closed():
    data = {"leaves": [{"size": 2, "tags": ["a"], "tag": 1}], "name": None}
    assert structure(data, Tree) == Tree((Leaf(2, ("a",)),))
    with pytest.raises(InputError, match=r"Unknown key in x: 'tag'\. Did you mean 'tags'"):
        structure(data, Tree, "in x", closed=True)


@pytest.mark.parametrize(
    ("data", "message"),
    [
        ({}, "The key leaves is missing"),
        ({"leaves": None}, "leaves must be a list, not None"),
        ({"leaves": [{"size": "2"}]}, "leaves.size must be a number, not '2'"),
        ({"leaves": [{"size": True}]}, "must be a number, not True"),
        ({"leaves": [{"size": 1, "tags": "ab"}]}, "tags must be a list"),
        ({"leaves": [], "name": 3}, "name must be text in quotes, not 3"),
        ({"leaves": [3]}, "leaves.* cannot be read"),
    ],
)
def test_no_value_is_coerced(data, message):
    with pytest.raises(InputError, match=message):
        structure(data, Tree)
