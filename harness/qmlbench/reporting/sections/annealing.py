"""The annealing suite's part of a report."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
import pandas as pd

from qmlbench.backends.samplers.registry import QUANTUM_SAMPLERS
from qmlbench.reporting.blocks import Block, Claim, SuiteView, Table, Text
from qmlbench.reporting.sections import annealing_figures as figures

_QUALITY = ["mse", "r2", "accuracy", "precision", "recall", "brier"]
_TIMES = ["reached", "time_to_loss_s", "setup_s", "training_s"]
_SOLVER = [
    *("logical_variables", "auxiliary_variables", "physical_qubits", "longest_chain", "chain_break_fraction"),
    *("broken_reads", "success_rate", "tts99_s", "embedding_s", "qpu_s"),
]


def blocks(view: SuiteView) -> Iterator[Block]:
    train, retrain = figures.finished(view, "train"), figures.finished(view, "retrain")
    solved = pd.concat([train, figures.finished(view, "solvers")])
    solved = solved[solved["hardware"].notna()] if "hardware" in solved else solved[:0]
    if len(solved):
        labels = (
            f"{backend}: {kind}" for backend, kind in solved[["backend", "hardware"]].drop_duplicates().values
        )
        yield Text(f"Simulated annealing is a classical algorithm. The solvers here are {'; '.join(labels)}.")
    if len(train):
        yield figures.times_to_loss(train)
        yield from filter(None, [figures.curves(view, train)])
        caption = (
            "Medians over repeats; reached is the share that met the target. A miss takes infinite time."
        )
        yield _medians("times", caption, train, ["dataset", "entrant"], [*_TIMES, "tuning_s"])
        yield _medians("quality", "Medians on test rows.", train, ["dataset", "entrant"], _QUALITY)
    if len(solved):
        caption = "The QUBOs and their reads. TTS99 is the time to a read that meets the target, 99% surely."
        yield _medians("solvers", caption, solved, ["stage", "dataset", "method", "backend"], _SOLVER)
    yield from filter(None, [figures.sweeps(view), figures.rounds(view, retrain)])
    if len(retrain):
        caption = "A retraining round: means over rounds, then medians over repeats."
        yield _medians(
            "retraining", caption, retrain, ["dataset", "scenario", "entrant"], [*_TIMES, "r2", "accuracy"]
        )


def protocol(view: SuiteView) -> str:
    spec = view.spec
    return (
        "Every method but the constant and users' estimators trains the same network of Bezier curves on the "
        f"same scaled rows, over {spec['repeats']} repeats. Time to loss runs from those rows, set-up "
        "included, until the training error first meets a target that lies a fixed share of the way from the "
        "least-squares floor to the best constant; a miss is infinite. Sweeps and learning rates are chosen "
        "by pilot runs, timed apart, and the reported run has a fresh random stream. Annealers take "
        f"{spec['shots'] or spec['reads']} reads, each rescored on the true loss. Gradient methods use "
        f"minibatches of {spec['batch_size']} and stop early on validation rows. Test scores are those of "
        "each method's final model."
    )


def claims(view: SuiteView) -> Iterator[Claim]:
    for claim in view.spec["claims"]:
        trials = figures.finished(view, claim["stage"])
        if "scenario" in trials:
            trials = trials[trials["scenario"] != "drifting"]
        for dataset in claim["datasets"]:
            measured, outcome = _judge(claim, trials[trials["dataset"] == dataset])
            yield Claim(
                statement=f"{claim['statement']} ({dataset})",
                published=f"{claim['factor']:g}x",
                measured=measured,
                outcome=outcome,
                source=claim["source"],
            )


def _judge(claim: Mapping[str, Any], trials: pd.DataFrame) -> tuple[str, Any]:
    """A QPU could save the sampling, but never the set-up. So set-up alone can rule a claim out."""
    annealed, rivals = (
        trials[trials["role"] != "classical"],
        trials[trials["method"].isin(claim["baselines"])],
    )
    if annealed.empty or rivals.empty:
        return "", "not measured"
    ours, theirs = (each.groupby("entrant")["time_to_loss_s"].median() for each in (annealed, rivals))
    if np.isinf(theirs.min()):
        return "no baseline reached the target", "not measured"
    speed_up, ceiling = theirs.min() / ours.min(), theirs.min() / annealed["setup_s"].median()
    seen = f"{speed_up:.2g}x ({ours.idxmin()} against {theirs.idxmin()})" if speed_up else "target missed"
    measured = f"{seen}; at most {ceiling:.2g}x if sampling were free"
    if speed_up >= claim["factor"]:
        return measured, "reproduced"
    tried_a_qpu = annealed["backend"].isin(list(QUANTUM_SAMPLERS)).any()
    return measured, "not reproduced" if tried_a_qpu or ceiling < claim["factor"] else "needs a QPU"


def _medians(name: str, caption: str, trials: pd.DataFrame, keys: list[str], columns: list[str]) -> Table:
    present = [column for column in columns if column in trials and trials[column].notna().any()]
    groups = trials.astype(dict.fromkeys(present, float)).groupby(keys, sort=False)
    frame = groups.agg({column: "mean" if column == "reached" else "median" for column in present})
    return Table(name=name, caption=caption, frame=frame.reset_index().rename(columns={"entrant": "method"}))
