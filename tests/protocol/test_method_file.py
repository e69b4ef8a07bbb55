import re
import shlex
from pathlib import Path

import pytest

import qmlbench as qb

PAGE = (Path(__file__).parents[2] / "docs" / "architecture.md").read_text()


def test_the_manuals_method_file_runs_and_is_judged(command, small_suite, workdir):
    source, line = re.search(r"```python\n(.*?)```.*?```sh\n(.*?)```", PAGE, flags=re.DOTALL).groups()
    (workdir / "shallow_iqp.py").write_text(source)
    arguments = [small_suite() if word == "kernel" else word for word in shlex.split(line)[1:]]
    status, *_ = command(*arguments, "--workers", 0, "--no-report", "--out", "out")
    run = qb.load("out")
    trials = run.trials.query("method == 'shallow-iqp'")
    assert status == 0 and trials["accuracy"].min() > 0.75 and trials["circuits"].min() > 0
    assert run.verdicts[["method", "baseline"]].iloc[0].tolist() == ["shallow-iqp", "rbf-all"]
    with pytest.raises(qb.InputError, match="stores no model of your own"):
        qb.predict(run, "shallow-iqp", run.trials)
