"""No command costs the user a file."""

import pandas as pd
import pytest

from splitbench.cli.main import main

MINE = pd.DataFrame({"metric": "m", "segment": "s", "estimate": [1.0, 2.0], "std_error": 1.0})
SIMULATE = ["simulate", "--experiments=5"]
BOARD = ["leaderboard", "tests.csv", "-mshrinkage"]


@pytest.mark.parametrize(
    ("words", "name", "write"),
    [
        (SIMULATE, "mine.csv", MINE.to_csv),
        (SIMULATE, "mine.parquet", MINE.to_parquet),
        (SIMULATE, "mine.parquet", MINE.to_csv),
        (BOARD, "mine.csv", MINE.to_csv),
        (BOARD, "mine.txt", MINE.to_csv),
        (BOARD, "mine.json", MINE.to_json),
        ([*BOARD, "--format=csv"], "mine.parquet", MINE.to_parquet),
        (["inspect", "tests.csv"], "mine.csv", lambda path: MINE.to_csv(path, index=False)),
        (["plugins"], "plan.json", lambda p: p.write_text('{\n  "format": 1,\n  "kind": "plan"}')),
    ],
)
def test_data_is_replaced_only_on_request_and_our_own_output_freely(
    folder, capfd, words, name, write
):
    write(path := folder / name)
    before = path.read_bytes()
    assert main([*words, "-o", name]) == 2 and "--overwrite" in capfd.readouterr().err
    assert path.read_bytes() == before
    assert main([*words, "-o", name, "--overwrite"]) == 0 and path.read_bytes() != before
    assert main([*words, "-o", name]) == 0
