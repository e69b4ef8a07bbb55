import csv
import io
import json
import shutil
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from markdown_it import MarkdownIt

import qmlbench as qb

HOSTILE = "<script>document.title='run'</script>|_%&$\\x$"
FORMULA = "=cmd()"


@pytest.fixture(scope="module")
def hostile_run(tmp_path_factory):
    """Every name that a user chooses is one that some format would interpret."""
    folder = tmp_path_factory.mktemp("hostile")
    features = np.random.default_rng(0).normal(size=(80, 2))
    labels = np.where(features.sum(axis=1) > 0, HOSTILE, FORMULA)
    pd.DataFrame(features, columns=[HOSTILE, FORMULA]).assign(y=labels).to_csv(folder / "t.csv", index=False)
    quoted = json.dumps(HOSTILE)
    (folder / "suite.toml").write_text(
        f'name = {quoted}\ndescription = {quoted}\ntask = "kernel"\nrepeats = 3\nlearners = ["krr"]\n'
        f'methods = [{{ name = {quoted}, feature_map = "zz" }}, "separable", "rbf"]\n'
        f'datasets = [{{ name = "{FORMULA}", file = "t.csv", label = "y" }}]\n'
        f'estimators = [{{ name = "{FORMULA}", path = "sklearn.naive_bayes:GaussianNB" }}]\n'
        '[check]\nbackends = ["numpy"]'
    )
    return qb.run(folder / "suite.toml", out=folder / "run", workers=0)


@pytest.fixture(scope="module")
def browser():
    path = next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)
    if path is None:
        pytest.skip("no Chromium or Chrome on the PATH")
    with pytest.importorskip("playwright.sync_api").sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path)


@pytest.mark.parametrize("width", [1280, 375])
def test_the_page_works_offline_in_a_browser(hostile_run, browser, width):
    page = browser.new_page(viewport={"width": width, "height": 800}, offline=True)
    requests = []
    page.on("request", lambda request: requests.append(request.url))
    address = (hostile_run.path / "report.html").as_uri()
    page.goto(address)
    assert [url for url in requests if not url.startswith("data:")] == [address]
    assert page.locator("h2").all_inner_texts() == [
        *("Verdicts", f"Suite {HOSTILE}", "Score against cost", "Backend agreement"),
        *("Failures and skips", "Methods"),
    ]
    assert page.locator("script").count() == 0
    assert page.evaluate("document.images.length >= 3 && [...document.images].every(i => i.naturalWidth > 0)")
    assert page.evaluate("document.documentElement.scrollWidth") <= width


def test_names_stay_text_in_markdown(hostile_run):
    page = MarkdownIt("commonmark").enable("table").render((hostile_run.path / "report.md").read_text())
    assert "<script" not in page
    assert "<td>&lt;script&gt;document.title='run'&lt;/script&gt;|_%&amp;$\\x$</td>" in page


def test_names_stay_text_in_exports(hostile_run, command):
    rows = list(csv.DictReader(io.StringIO(command("export", hostile_run.path)[1])))
    assert {(row["suite"], row["dataset"]) for row in rows} == {(HOSTILE, f"'{FORMULA}")}
    latex = command("export", hostile_run.path, "--verdicts", "--format", "latex")[1]
    assert r"\textbar{}\_\%\&\$\textbackslash{}x\$" in latex


@pytest.mark.parametrize(("kind", "signature"), [("svg", b"<?xml"), ("pdf", b"%PDF")])
def test_figures_and_tables_export_for_a_paper(hostile_run, command, kind, signature):
    assert command("report", hostile_run.path, "--paper", kind, "--out", "out")[0] == 0
    figures = list(Path("out/paper").glob(f"*.{kind}"))
    assert len(figures) == Path("out/report.html").read_text().count("<img")
    assert all(figure.read_bytes().startswith(signature) for figure in figures)
    assert len(pd.read_csv("out/paper/1-verdicts.csv")) == len(hostile_run.verdicts)
    assert Path("out/paper/1-verdicts.tex").read_text().startswith(r"\begin{tabular}")


def test_a_notebook_shows_the_verdicts_and_their_figure(hostile_run):
    shown = hostile_run._repr_html_()
    assert "primary comparison" in shown
    assert shown.count("<img") == 1
    assert "<script" not in shown


def test_the_report_warns_of_unequal_budgets(hostile_run):
    assert "budget use is unequal" in (hostile_run.path / "report.md").read_text()


def test_opening_a_run_imports_nothing_that_it_names(hostile_run, command):
    sys.path.append(str(Path.cwd()))
    Path("trap.py").write_text("open('sprung', 'w')")
    shutil.copytree(hostile_run.path, "run")
    manifest = Path("run/run.json")
    manifest.write_text(manifest.read_text().replace("sklearn.naive_bayes", "trap"))
    for arguments in (
        ("report", "run"),
        ("export", "run", "--verdicts"),
        ("compare", hostile_run.path, "run"),
    ):
        assert command(*arguments)[0] == 0
    assert not Path("sprung").exists()


@pytest.mark.parametrize("kept", [0, 1, 5])
def test_an_unfinished_run_reports_what_it_has(hostile_run, command, kept):
    shutil.copytree(hostile_run.path, "run")
    trials = Path("run/trials.jsonl")
    trials.write_text("".join(trials.read_text().splitlines(keepends=True)[:kept]))
    assert command("report", "run")[0] == 0
    assert f"{len(hostile_run.records) - kept} not run yet" in Path("run/report.html").read_text()
