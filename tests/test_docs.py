import re
import tomllib
from pathlib import Path

import pytest

from qmlbench.records.run import RunManifest
from qmlbench.records.trial import TrialRecord
from qmlbench.reporting.verdicts import COLUMNS
from qmlbench.running.suites import validate_suite
from qmlbench.tasks.registry import TASK_NAMES, get_task
from qmlbench.tasks.suite import Suite

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def examples(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text(), flags=re.DOTALL | re.MULTILINE)


def name(page):
    return page.name


@pytest.mark.parametrize("page", [page for page in PAGES if examples(page, "python")], ids=name)
def test_python_examples_run(page, workdir):
    namespace = {"__name__": "__main__"}
    for example in examples(page, "python"):
        exec(compile(example, str(page), "exec"), namespace)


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


@pytest.mark.parametrize(
    ("page", "keys"),
    [
        ("format", [*RunManifest.model_fields, *TrialRecord.model_fields]),
        ("statistics", COLUMNS),
        ("suites", Suite.model_fields),
        *((task, get_task(task).suite_type.model_fields.keys() - Suite.model_fields) for task in TASK_NAMES),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_every_key_is_documented(page, keys):
    text = (ROOT / "docs" / f"{page}.md").read_text()
    assert [key for key in keys if not re.search(rf"[`\[\n]{key}\b", text)] == []
