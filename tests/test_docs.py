import re
import shlex
import sys
import tomllib
from pathlib import Path

import pytest

import qmlbench as qb
from qmlbench.records.run import RunManifest
from qmlbench.records.trial import Conditions, TrialRecord
from qmlbench.reporting.statistics.verdicts import COLUMNS
from qmlbench.running.suites import validate_suite
from qmlbench.tasks.presets import TASK_NAMES, get_preset
from qmlbench.tasks.supervised_suite import SupervisedSuite

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
TUTORIAL = ROOT / "docs" / "tutorial.md"


def examples(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text(), flags=re.DOTALL | re.MULTILINE)


def name(page):
    return page.name


@pytest.mark.parametrize(
    "page", [page for page in PAGES if examples(page, "python") and page != TUTORIAL], ids=name
)
def test_python_examples_run(page, workdir):
    namespace = {"__name__": "__main__"}
    for example in examples(page, "python"):
        exec(compile(example, str(page), "exec"), namespace)


def test_the_tutorial_can_be_followed(command):
    """A block that opens with a file's name is saved, and the others are run, in the page's order."""
    namespace = {"__name__": "__main__"}
    sys.path.insert(0, "")
    for language, text in re.findall(r"^```(\w+)\n(.*?)^```", TUTORIAL.read_text(), flags=re.S | re.M):
        if file := re.match(r"# (\w+\.\w+)\n", text):
            Path(file[1]).write_text(text)
        elif language == "python":
            exec(compile(text, str(TUTORIAL), "exec"), namespace)
        elif language == "sh":
            for _, *arguments in (shlex.split(line, comments=True) for line in text.splitlines()):
                quickly = ["--workers", 0, "--no-report"] if arguments[0] in ("run", "rerun") else []
                quickly += ["--repeats", 2] if arguments[0] == "run" else []
                status, _, errors = command(*arguments, *quickly)
                assert status == 0, errors
    assert set(namespace["primary"]["method"]) == {"my-hybrid", "my-vqc"}
    first, again = (qb.load(folder).trials for folder in ("study", "again"))
    assert first.brier.tolist() == again.brier.tolist()
    own = first.groupby("method")[["input_features", "circuits"]].min().loc[["my-hybrid", "my-vqc"]]
    assert own.input_features.tolist() == [30, 3]
    assert (own.circuits > 0).all()
    assert "my-vqc" in Path("study/paper/main-table.tex").read_text()
    for path in re.findall(r"`(study/[\w./-]+)`", TUTORIAL.read_text()):
        assert Path(path).exists()


@pytest.mark.parametrize("page", [page for page in PAGES if examples(page, "toml")], ids=name)
def test_suite_examples_are_valid(page):
    for settings in map(tomllib.loads, examples(page, "toml")):
        if "task" in settings:
            validate_suite({"name": "example"} | settings, page.name)


@pytest.mark.parametrize("page", PAGES, ids=name)
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#\s]*)#?([^)\s]*)\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            titles = re.findall(r"^#+ (.*)", target.read_text(), flags=re.MULTILINE)
            assert anchor in {re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in titles}


def test_the_architecture_names_every_package():
    text = (ROOT / "docs" / "architecture.md").read_text()
    package = ROOT / "harness" / "qmlbench"
    folders = {path.parent.relative_to(package).as_posix() for path in package.glob("*/**/__init__.py")}
    assert [folder for folder in folders if folder.count("/") < 2 and f"`{folder}/`" not in text] == []
    for path in re.findall(r"`([a-z_]+/[\w/]*(?:\.py)?)`", text):
        assert (package / path).exists() or (ROOT / path).exists(), path


@pytest.mark.parametrize(
    ("page", "keys"),
    [
        ("format", [*RunManifest.model_fields, *TrialRecord.model_fields, *Conditions.model_fields]),
        ("statistics", COLUMNS),
        ("suites", SupervisedSuite.model_fields),
        *(
            (task, get_preset(task).suite_type.model_fields.keys() - SupervisedSuite.model_fields)
            for task in TASK_NAMES
        ),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_every_key_is_documented(page, keys):
    text = (ROOT / "docs" / f"{'simulators' if page == 'backends' else page}.md").read_text()
    assert [key for key in keys if not re.search(rf"[`\[\n]{key}\b", text)] == []
