from pathlib import Path

import pytest

import qmlbench as qb
from qmlbench.tasks.presets import DEFAULT_SUITES

BASELINE = Path(__file__).parents[1] / "reports" / "baseline"


def test_the_baseline_is_a_small_and_whole_run_of_the_default_suites():
    baseline = qb.load(BASELINE)
    assert tuple(baseline.manifest.suites) == DEFAULT_SUITES
    assert (len(baseline.records), baseline.failures) == (baseline.manifest.planned_trials, [])
    assert sum(path.stat().st_size for path in BASELINE.rglob("*") if path.is_file()) < 5_000_000


@pytest.mark.parametrize("suite", DEFAULT_SUITES)
def test_todays_numbers_match_the_baseline(suite, workdir):
    today = qb.run(suite, repeats=1, workers=0, threads=1, report=False)
    assert today.failures == []
    # An SDK that this machine lacks, such as CUDA-Q off Linux, has moved no number.
    absent = {record.label for record in today.records if "pip install" in record.reason}
    alerts = qb.compare(BASELINE, today, partial=True).alerts
    assert [alert for alert in alerts if alert.trial not in absent] == []
