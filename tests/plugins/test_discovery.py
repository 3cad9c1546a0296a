import pickle
import textwrap

import pytest

import splitbench as sb
from splitbench.contract.methodology import Methodology
from splitbench.loading.discovery import discover
from splitbench.loading.specs import parse

HOOKED = """
import splitbench as sb

@sb.estimator
def NAME(split, *, weight=0.25):
    return weight * split.estimate

@sb.hookimpl
def splitbench_methodologies():
    return [NAME]
"""


@pytest.fixture
def install(tmp_path, monkeypatch):
    """Lay a distribution on the path as an installer would."""

    def install(distribution, source):
        module = f"{distribution.replace('-', '_')}_{tmp_path.name[-12:]}".replace("-", "_")
        site = tmp_path / distribution
        info = site / f"{distribution.replace('-', '_')}-1.2.dist-info"
        info.mkdir(parents=True)
        (info / "METADATA").write_text(
            f"Metadata-Version: 2.1\nName: {distribution}\nVersion: 1.2\n"
        )
        (info / "entry_points.txt").write_text(f"[splitbench]\nplugin = {module}\n")
        (site / f"{module}.py").write_text(textwrap.dedent(source))
        monkeypatch.syspath_prepend(site)

    return install


def test_entry_points_with_one_name_all_load(install):
    install("one", HOOKED.replace("NAME", "first_try"))
    install("two", HOOKED.replace("NAME", "second_try"))
    catalog = discover()
    assert str(catalog.methodologies["first-try"].origin) == "one 1.2"
    assert "second-try" in catalog.methodologies
    assert not catalog.problems


@pytest.mark.parametrize(
    ("source", "cause"),
    [
        ("import absent_library", "absent_library"),
        ("raise SystemExit(0)", "SystemExit"),
        ("def f(:", "SyntaxError"),
        (HOOKED.replace("splitbench_methodologies", "splitbench_methodology"), "The hooks are"),
        (HOOKED.replace("return [NAME]", "return NAME"), "must return a list"),
        (HOOKED.replace("return [NAME]", "return [len]"), "not a splitbench plugin"),
        (HOOKED.replace("methodologies", "protocols"), "not a protocol"),
        ("x = 1", "defines nothing"),
    ],
)
def test_a_broken_plugin_is_named_and_the_rest_run(install, source, cause):
    install("acme-broken", source)
    result = sb.leaderboard(sb.simulate(experiments=30), ["shrinkage"])
    (problem,) = result.problems
    assert "acme-broken 1.2" in problem
    assert cause in problem
    assert len(result.boards[0].rows) == 2


def test_two_plugins_with_one_name_go_by_their_distributions(install):
    install("acme", HOOKED.replace("NAME", "unbiased"))
    corpus = sb.simulate(experiments=30)
    result = sb.leaderboard(corpus, ["acme/unbiased"])
    assert "acme 1.2 and splitbench" in result.problems[0]
    assert {row.verdict for row in result.boards[0].rows} - {"baseline", "same"}
    with pytest.raises(sb.InputError, match="acme/unbiased or splitbench/unbiased"):
        sb.leaderboard(corpus, ["unbiased"])


def test_a_file_is_read_afresh_and_needs_no_hook(tmp_path):
    path = tmp_path / "ours.py"
    for weight in (0.25, 0.75):
        path.write_text(HOOKED.partition("@sb.hookimpl")[0].replace("0.25", str(weight)))
        assert discover([path]).resolve(Methodology, "name").defaults == {"weight": weight}


@sb.estimator
class MyHTTPPrior:
    def __call__(self, split):
        return split.estimate


def test_marked_objects_stay_ordinary_and_can_be_marked_twice():
    other = sb.estimator(MyHTTPPrior, name="other")
    assert [sb.configure(x).name for x in (MyHTTPPrior, other)] == ["my-http-prior", "other"]
    assert isinstance(pickle.loads(pickle.dumps(MyHTTPPrior())), MyHTTPPrior)


@pytest.mark.parametrize(
    ("text", "steps"),
    [
        ("a:x=1e+6+b", [("a", {"x": 1e6}), ("b", {})]),
        ("a:x=+2:y=-.5", [("a", {"x": 2, "y": -0.5})]),
        ("a:x=[a,b, 1e+2]:y=true", [("a", {"x": ["a", "b", 100.0], "y": True})]),
        ('a:x="p+q:r"+b:y=word', [("a", {"x": "p+q:r"}), ("b", {"y": "word"})]),
        ("a:x={load time=0.1,b=2}", [("a", {"x": {"load time": 0.1, "b": 2}})]),
        ("a:x=size2e+b", [("a", {"x": "size2e"}), ("b", {})]),
    ],
)
def test_the_notation(text, steps):
    assert parse(text) == steps


@pytest.mark.parametrize("text", ["", "a+", "a:x", "a:x=1:x=2", "a:x=[1,2", 'a:x="open'])
def test_bad_notation_is_refused(text):
    with pytest.raises(sb.InputError):
        parse(text)
