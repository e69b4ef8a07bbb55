import itertools

import numpy as np
import pytest

from qmlbench.records.fingerprint import fingerprint
from qmlbench.records.run import DatasetInfo, Environment, RunManifest
from qmlbench.records.trial import TrialRecord
from qmlbench.records.writer import open_run
from qmlbench.reporting.run import load

PLACE = {"suite": "s", "stage": "fit", "dataset": "d", "method": "m", "backend": "native", "seed": 0}
SPEC = {"first_seed": 0, "repeats": 1, "backends": ["native"], "datasets": [{"name": "d"}], "estimators": []}
SPEC |= {"expected": [], "verdicts": []}


@pytest.fixture
def stored(tmp_path):
    """Store a run of made-up trials. Each is a record's fields, with real `arrays` and `watched`."""
    folders = (tmp_path / f"run{number}" for number in itertools.count())

    def stored(*trials, spec=None, sha256="0" * 64, planned=None, project_commit=None, **environment):
        usual = {"packages": {"numpy": "2.0"}, "commit": "abc", "machine": {"cpu": "x"}, "threads": 1}
        worker = Environment(**usual | environment)
        described = {"feature_names": ("x",), "classes": (), "source": "", "notes": (), "encoding": {}}
        manifest = RunManifest(
            started="2026-01-01T00:00:00+00:00",
            command="qmlbench run",
            suites={trial.get("suite", "s"): SPEC | (spec or {}) for trial in trials},
            datasets=[
                DatasetInfo(suite=trials[0].get("suite", "s"), name="d", sha256=sha256, rows=9, **described)
            ],
            planned_trials=planned or len(trials),
            environment=worker,
            project_commit=project_commit,
        )
        with open_run(next(folders), manifest) as writer:
            for position, trial in enumerate(trials):
                fields = {"id": f"t{position}", "status": "ok", **PLACE, **trial}
                arrays = {name: np.asarray(array) for name, array in fields.pop("arrays", {}).items()}
                prints = {name: fingerprint(array) for name, array in fields.pop("watched", {}).items()}
                more = {"arrays": tuple(arrays), "fingerprints": prints, "position": position}
                writer.append(TrialRecord(**fields, **more, worker=worker.key), arrays, worker)
        return load(writer.folder)

    return stored
