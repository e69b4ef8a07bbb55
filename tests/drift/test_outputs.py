"""Formats, baselines and trends, on made-up trials."""

import json
import math
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest
from markdown_it import MarkdownIt
from matplotlib.figure import Figure as Canvas

from qmlbench.errors import InputError
from qmlbench.reporting.drift import baseline
from qmlbench.reporting.drift.baseline import accept_baseline
from qmlbench.reporting.drift.compare import compare
from qmlbench.reporting.drift.formats import render
from qmlbench.reporting.drift.trends import trend_blocks
from qmlbench.reporting.pages.blocks import Figure, Table

ODD = "<script>|*é\x1b[0m"


@pytest.fixture
def drifted(stored):
    def run(brier, loss, **environment):
        moved = [{"method": ODD, "seed": i, "metrics": {"brier": brier, "loss": loss}} for i in range(3)]
        return stored({}, *moved, **environment)

    return compare(run(0.25, 1.0), run(0.2500001, math.nan, packages={"numpy": "2.1"}))


def test_table(drifted):
    text = render(drifted, "table")
    assert text == repr(drifted)
    assert text.startswith("Drift: 6 alerts in 4 trials")
    assert ["brier", "0.25", "0.2500001", "3.5e-10"] in [line.split() for line in text.splitlines()]
    assert text.index("numpy: 2.0 -> 2.1") < text.index("brier")
    assert "2 more like it" in text
    assert "\x1b" not in text


def test_markdown_keeps_names_as_text(drifted):
    page = MarkdownIt("commonmark").enable("table").render(render(drifted, "markdown"))
    assert "<td>s/fit/d/&lt;script&gt;|*é [0m on native, seed 0</td>\n<td>brier</td>" in page
    assert "<script>" not in page


def test_json_is_strict_and_complete(drifted):
    content = json.loads(render(drifted, "json"), parse_constant=pytest.fail)
    assert content["drift"] is True
    assert [alert["new"] for alert in content["alerts"]] == ["nan"] * 3 + [0.2500001] * 3
    assert content["alerts"][0]["method"] == ODD


def test_junit(drifted):
    suite = ElementTree.fromstring(render(drifted, "junit").encode()).find("testsuite")
    assert (suite.get("tests"), suite.get("failures")) == ("2", "1")
    passed, failed = suite.findall("testcase")
    assert len(passed) == 0
    assert failed.find("failure").text.count("brier was 0.25, now 0.2500001") == 3


@pytest.fixture
def full(stored):
    rng = np.random.default_rng(0)
    arrays = {"draws": rng.normal(size=50), "gram": rng.normal(size=(9, 9))}
    trials = [{"seed": seed, "arrays": arrays, "sampled": ["draws"]} for seed in range(2)]
    return stored(*trials, {"method": "big", "arrays": {"gram": rng.normal(size=10**5)}})


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_a_baseline_keeps_records_draws_and_a_little_of_the_first_repeat(full, stored):
    old = stored({"id": "stale", "arrays": {"a": [1]}}).path
    with pytest.raises(InputError, match="not a baseline"):  # as when the two arguments are swapped
        accept_baseline(full, old)
    (old / baseline.MARKER).touch()
    accepted = accept_baseline(full, old)
    assert (accepted.records, accepted.manifest, accepted.workers) == (
        full.records,
        full.manifest,
        full.workers,
    )
    kept = [sorted(accepted.arrays(name)) for name in ("t0", "t1", "t2", "stale")]
    assert kept == [["draws", "gram"], ["draws"], [], []]
    comparison = compare(accepted, full)
    assert comparison.alerts == comparison.notes == []
    assert sorted(old.parent.iterdir()) == [full.path, old]


def test_a_baseline_replaces_nothing_but_a_baseline(full, stored, tmp_path):
    annotated = stored({}).path
    (annotated / "notes.txt").write_text("mine")
    (annotated / baseline.MARKER).touch()
    unfinished = stored({}, planned=2)
    before = contents(tmp_path)
    for run, destination, message in [
        (full, tmp_path, "is not a baseline"),
        (full, annotated / "notes.txt", "is not a baseline"),
        (full, annotated, "would delete notes.txt"),
        (full, full.path, "cannot replace itself"),
        (unfinished, tmp_path / "new", "is unfinished"),
    ]:
        with pytest.raises(InputError, match=message):
            accept_baseline(run, destination)
    assert contents(tmp_path) == before


@pytest.mark.parametrize(("owner", "step"), [(baseline, "write_whole"), (Path, "rename")])
def test_a_failure_leaves_the_old_baseline(owner, step, full, stored, tmp_path, monkeypatch):
    old, real, calls = stored({}).path, getattr(owner, step), []
    (old / baseline.MARKER).touch()
    before = contents(tmp_path)

    def fail_the_second_time(*arguments):
        calls.append(arguments)
        if len(calls) == 2:
            raise OSError("No space left on device")
        return real(*arguments)

    monkeypatch.setattr(owner, step, fail_the_second_time)
    with pytest.raises(OSError, match="No space"):
        accept_baseline(full, old)
    assert contents(tmp_path) == before


def test_trends_mark_steps_and_not_a_change_of_repeats(stored):
    def run(repeats, shift, seconds):
        trials = [{"seed": i, "metrics": {"loss": i + shift, "wall_s": seconds}} for i in range(repeats)]
        return stored(*trials, spec={"repeats": repeats})

    blocks = list(trend_blocks([run(5, 0.0, 1.0), run(3, 0.0, 1.0), run(5, 0.5, 1.0), run(5, 0.5, 2.0)]))
    steps = [block.frame for block in blocks if isinstance(block, Table)][1]
    assert set(zip(steps["run"], steps["quantity"], strict=True)) == {(3, "loss"), (4, "wall_s")}
    canvas = Canvas()
    next(block for block in blocks if isinstance(block, Figure)).draw(canvas)
    (line, mark), (_, slower) = (axes.lines for axes in canvas.axes)
    assert line.get_ydata()[:4].tolist() == [1, 1, 1.5, 1.5]
    assert (list(mark.get_xdata()), list(slower.get_xdata())) == ([3], [4])
    with pytest.raises(InputError, match="no trend"):
        list(trend_blocks([run(1, 0.0, 1.0), stored({"suite": "other"})]))
