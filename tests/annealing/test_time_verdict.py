import numpy as np

from qmlbench.records.trial import TrialRecord
from qmlbench.reporting.statistics.arms import Arm, Series
from qmlbench.reporting.statistics.criteria import criterion_of
from qmlbench.tasks.annealing.suite import AnnealingSuite


def series(method, pilots):
    place = {"suite": "s", "stage": "train", "dataset": "d", "method": method, "backend": "native"}
    times = ({"time_to_loss_s": 1.0, "pilot_time_to_loss_s": pilot} for pilot in pilots)
    return Series(
        {
            seed: TrialRecord(**place, seed=seed, id="x", status="ok", metrics=each)
            for seed, each in enumerate(times)
        }
    )


def test_lucky_pilots_do_not_field_a_racer_that_often_misses():
    suite = AnnealingSuite(name="s", task="annealing")
    criterion = criterion_of(suite.verdicts[1], suite.model_dump(), "d", None)
    erratic, steady = series("erratic", [0.001, np.inf, 0.001, np.inf]), series("steady", [0.002] * 4)
    assert Arm.picking(criterion, [erratic, steady], range(4)).pick_counts == {"steady": 4}
