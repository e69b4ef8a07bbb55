import os
import subprocess
import sys
import zipfile
from pathlib import Path

from hatchling.builders.wheel import WheelBuilder

ROOT = Path(__file__).parents[1]


def test_the_wheel_holds_qmlbench_alone_and_finds_its_bundle(tmp_path):
    wheel = zipfile.ZipFile(
        next(WheelBuilder(str(ROOT)).build(directory=str(tmp_path), versions=["standard"]))
    )
    names = wheel.namelist()
    assert {name.split("/")[0] for name in names if ".dist-info/" not in name} == {"qmlbench"}
    for needed in ("py.typed", "licenses/LICENSE", "starter.toml", "templates/page.html"):
        assert any(name.endswith(needed) for name in names)
    wheel.extractall(tmp_path / "site")
    probe = (
        "from qmlbench.running.plan import make_plan, Request; import qmlbench;"
        "print(qmlbench.__file__, make_plan(Request(suites=['published/iris-krr'])).datasets[0].rows)"
    )
    elsewhere = os.environ | {"PYTHONPATH": str(tmp_path / "site")}
    printed = subprocess.check_output([sys.executable, "-c", probe], cwd=tmp_path, env=elsewhere, text=True)
    assert printed.split() == [str(tmp_path / "site/qmlbench/__init__.py"), "99"]
