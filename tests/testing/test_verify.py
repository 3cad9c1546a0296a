"""What ``verify`` chooses to check, and how it reports."""

import json
import subprocess
import sys

import pytest

import splitbench as sb
from splitbench.cli.main import main
from splitbench.testing import parametrize_with_checks

OURS = """\
import splitbench as sb

@sb.estimator
def half(split):
    print("noise")
    return split.estimate / 2

@sb.estimator
def centred(split):
    return split.estimate - split.estimate.mean()

@sb.decision_rule(needs="team")
def by_team(split):
    return [{"ads": True, "web shop": False}[team] for team in split.context["team"]]
"""


@pytest.fixture
def ours(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    (tmp_path / "ours.py").write_text(OURS)
    return tmp_path


def install(folder, distribution, module):
    info = folder / f"{distribution.replace('-', '_')}-1.0.dist-info"
    info.mkdir()
    (info / "METADATA").write_text(f"Metadata-Version: 2.1\nName: {distribution}\nVersion: 1.0\n")
    (info / "entry_points.txt").write_text(f"[splitbench]\nplugins = {module}\n")


def checked(result):
    return {outcome.plugin for outcome in result.checks}


def test_a_file_narrows_the_choice_and_a_failure_exits_1(ours, capsys):
    words = ["verify", "--plugin", "ours.py", "--context", "team=ads,web shop", "--format", "json"]
    assert main(words) == 1
    report = json.loads(capsys.readouterr().out)
    assert {check["plugin"] for check in report["checks"]} == {"half", "centred", "by-team"}
    failed = [(c["plugin"], c["check"]) for c in report["checks"] if c["status"] == "failed"]
    assert failed == [("centred", "element-wise")]
    assert (report["format"], report["passed"]) == (1, False)


def test_names_narrow_it_further(ours, capsys):
    assert main(["verify", "half", "squared-error", "--plugin", "ours.py"]) == 0
    assert "centred" not in capsys.readouterr().out


@pytest.mark.parametrize("format", ["table", "markdown", "html", "csv"])
def test_every_format_says_how_to_fix_it(ours, format):
    text = sb.verify("centred", plugins="ours.py").render(format)
    assert "Take no mean" in text


def test_a_distribution_is_checked_whole(ours):
    install(ours, "acme-rules", "ours")
    assert checked(sb.verify("Acme_Rules")) == {"half", "centred", "by-team"}
    sys.modules.pop("ours")


def test_what_fails_to_load_fails_only_when_it_is_chosen(ours):
    install(ours, "acme-broken", "no_such_module")
    (ours / "typo.py").write_text("def (")
    assert [f.check for f in sb.verify("acme-broken").failures] == ["loads"]
    (failure,) = sb.verify(plugins=["typo.py"]).failures
    assert "typo.py" in failure.plugin and "SyntaxError" in failure.problem
    others = sb.verify("positive")
    assert others.passed and "acme-broken" in others.notes[0]


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["postive"], "Did you mean 'positive'"),
        (["--plugin", "absent.py"], "does not exist"),
        (["positive+unbiased"], "must be last"),
        (["shrinkage:wieght=1"], "Did you mean 'weight'"),
        (["positive", "--context", "team"], "COLUMN=VALUE"),
        (["positive", "--seed", "-1"], "at least 0"),
    ],
)
def test_bad_input_exits_2(words, message, capsys):
    assert main(["verify", *words]) == 2
    assert message in capsys.readouterr().err


def test_an_empty_list_does_not_pass_by_checking_nothing():
    with pytest.raises(sb.InputError, match="empty"):
        parametrize_with_checks([])


def test_pytest_cases_fail_with_the_fix(ours):
    cases = parametrize_with_checks("centred", plugins=["ours.py"]).args[1]
    by_id = {case.id: case.values for case in cases}
    plugin, check = by_id["centred-deterministic"]
    check(plugin)
    plugin, check = by_id["centred-element-wise"]
    with pytest.raises(pytest.fail.Exception, match=r"centred: is not element-wise.*Take no mean"):
        check(plugin)


def test_pytest_is_needed_only_for_pytest_cases():
    code = "import sys; sys.modules['pytest'] = None; from splitbench.testing import *"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
