"""The error rates of the verdicts over many studies, whose true differences are known."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass

import pandas as pd
from bench.calibration.studies import Shifts, Study

PLANTED_MARGINS = 2.5  # the true lead at which power is measured, which is 0.05 in accuracy
CALLS = ("better", "worse")
_ROW = ["dataset", "metric", "method"]
_ROUNDING = 1e-9
Studies = Callable[[Shifts], Iterable[Study]]  # the same studies each time, with the quantum side shifted
Truth = Callable[[Shifts], pd.DataFrame]  # a verdict table whose differences are the true ones


@dataclass(frozen=True)
class Rates:
    """Each is a share. A case that does not measure one leaves it None."""

    studies: int
    false_calls: float | None = None  # studies with any untrue `better` or `worse`, exploratory ones too
    # Studies with a primary `equivalent` or `no_advantage` that is untrue, at the worse end of the margin.
    wrong_at_margin: float | None = None
    coverage: float | None = None  # studies in which every primary interval holds its true difference
    power: float | None = None  # primary comparisons that are `better`, when the quantum side truly is


def on_noise(studies: Iterable[Study]) -> Rates:
    called = [study.verdicts()["verdict"].isin(CALLS).any() for study in studies]
    return Rates(len(called), false_calls=_share(called))


def with_signal(studies: Studies, truth: Truth) -> Rates:
    """Shift the quantum side until it truly ties, which keeps the signal and the spread. Then move it on."""
    measured = _primary(truth({}))
    ties = {(row.dataset, row.metric): -row.difference for row in measured.itertuples()}
    is_timed = (measured["design"] == "censored").any()
    if is_timed:  # a missed target stays at the horizon, so this takes steps
        for _ in range(8):
            ties = {
                key: ties[key] - row.difference
                for key, row in zip(ties, _primary(truth(ties)).itertuples(), strict=True)
            }
    true_calls = _true_calls(truth(ties))
    false_calls, covered = [], []
    for study in studies(ties):
        table = study.verdicts()
        calls = table.loc[table["verdict"].isin(CALLS), [*_ROW, "verdict"]].itertuples(index=False, name=None)
        false_calls.append(bool(set(calls) - true_calls))
        primary = _primary(table)
        covered.append(((primary["low"] <= 0) & (primary["high"] >= 0)).all())
    if is_timed:
        return Rates(len(covered), false_calls=_share(false_calls), coverage=_share(covered))

    def verdicts_at(margins: float) -> list[pd.Series]:
        """The primary verdicts of each study, when the quantum side truly leads by so many margins."""
        gains = margins * measured["margin"].where(measured["higher_is_better"], -measured["margin"])
        shifts = {key: tie + gain for (key, tie), gain in zip(ties.items(), gains, strict=True)}
        return [_primary(study.verdicts())["verdict"] for study in studies(shifts)]

    behind = _share((verdicts == "equivalent").any() for verdicts in verdicts_at(-1))
    ahead = _share(verdicts.isin(("equivalent", "no_advantage")).any() for verdicts in verdicts_at(1))
    return Rates(
        len(covered),
        false_calls=_share(false_calls),
        wrong_at_margin=max(behind, ahead),
        coverage=_share(covered),
        power=_share(pd.concat(verdicts_at(PLANTED_MARGINS)) == "better"),
    )


def mean_over(studies: Studies) -> Truth:
    """For studies of fresh tables, the truth is what their differences average."""

    def truth(shifts: Shifts) -> pd.DataFrame:
        tables = pd.concat(study.verdicts() for study in studies(shifts))
        same = [*_ROW, "primary", "design", "higher_is_better", "mean_ranks"]
        return tables.groupby(same, as_index=False)[["difference", "margin"]].mean()

    return truth


def _primary(table: pd.DataFrame) -> pd.DataFrame:
    return table[table["primary"] & (table["mean_ranks"] == "")]


def _true_calls(truth: pd.DataFrame) -> set[tuple[str, ...]]:
    """A single quantum method may be ahead or behind, although the side that picks among them ties."""
    gain = truth["difference"].where(truth["higher_is_better"], -truth["difference"])
    calls = truth.assign(verdict=(gain > 0).map({True: "better", False: "worse"}))
    differing = calls[~truth["primary"] & (gain.abs() > _ROUNDING)]
    return set(differing[[*_ROW, "verdict"]].itertuples(index=False, name=None))


def _share(events: Iterable[bool]) -> float:
    return float(pd.Series(list(events), dtype=float).mean())
