import doctest
import inspect
import re
import runpy
from importlib import import_module
from pathlib import Path

import griffe
import pytest

import qmlbench as qb

ROOT = Path(__file__).parents[1]
MODULES_WITH_EXAMPLES = [
    ".".join(path.relative_to(ROOT / "harness").with_suffix("").parts).removesuffix(".__init__")
    for path in sorted((ROOT / "harness").rglob("*.py"))
    if ">>> " in path.read_text(encoding="utf-8")
]
SHARE_PARAMETERS_WITH = {
    "AnnealedKANClassifier": "AnnealedKANRegressor",
    "VariationalRegressor": "VariationalClassifier",
}


def described_parameters(name):
    sections = griffe.Docstring(inspect.getdoc(getattr(qb, name))).parse("numpy", warnings=False)
    listed = (section.value for section in sections if section.kind.value == "parameters")
    return {each.name.lstrip("*") for parameters in listed for each in parameters if each.description}


@pytest.mark.parametrize("module", MODULES_WITH_EXAMPLES)
def test_examples_run(module, workdir):
    failed, attempted = doctest.testmod(import_module(module))
    assert attempted and not failed


@pytest.mark.parametrize("name", sorted(set(qb.__all__) - {"InputError"}))
def test_every_public_parameter_is_described(name):
    parameters = set(inspect.signature(getattr(qb, name)).parameters)
    assert described_parameters(SHARE_PARAMETERS_WITH.get(name, name)) == parameters


@pytest.mark.parametrize("name", qb.__all__)
def test_every_public_name_has_an_example(name):
    assert ">>> " in getattr(qb, name).__doc__


def test_the_api_reference_is_current_and_whole():
    page = runpy.run_path(str(ROOT / "docs" / "build_api.py"))["page"]()
    assert (ROOT / "docs" / "api.md").read_text(encoding="utf-8") == page, "Run `make api`."
    assert set(re.findall(r"^`qb\.(\w+)\(", page, flags=re.MULTILINE)) == set(qb.__all__)
