"""The error rates of the verdicts over many studies, whose true differences are known."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass

import pandas as pd
from bench.calibration.studies import Shifts, Study

PLANTED_GAIN = 0.02
_ROW = ["dataset", "metric", "method"]
_ROUNDING = 1e-9
Studies = Callable[[Shifts], Iterable[Study]]  # the same studies each time, with the quantum side shifted
Truth = Callable[[Shifts], pd.DataFrame]  # a verdict table whose differences are the true ones


@dataclass(frozen=True)
class Rates:
    """Each is a share. A case that does not measure one leaves it None."""

    studies: int
    false_wins: float | None = None  # studies with any `better`, exploratory ones too, that is not true
    coverage: float | None = None  # studies in which every primary interval holds its true difference
    power: float | None = None  # primary comparisons that are `better`, when the quantum side truly is


def on_noise(studies: Iterable[Study]) -> Rates:
    tables = [study.verdicts() for study in studies]
    return Rates(len(tables), false_wins=_share((table["verdict"] == "better").any() for table in tables))


def on_positive_control(studies: Iterable[Study]) -> Rates:
    found = [_primary(study.verdicts())["verdict"].iloc[0] == "better" for study in studies]
    return Rates(len(found), power=_share(found))


def with_signal(studies: Studies, truth: Truth) -> Rates:
    """Shift the quantum side until it truly ties, which keeps the signal and the spread. Then let it lead."""
    measured = _primary(truth({}))
    ties = {(row.dataset, row.metric): -row.difference for row in measured.itertuples()}
    if (measured["design"] == "censored").any():  # a missed target stays at the horizon, so this takes steps
        for _ in range(8):
            ties = {
                key: ties[key] - row.difference
                for key, row in zip(ties, _primary(truth(ties)).itertuples(), strict=True)
            }
    truly_ahead = _truly_ahead(truth(ties))
    false_wins, covered = [], []
    for study in studies(ties):
        table = study.verdicts()
        wins = table.loc[table["verdict"] == "better", _ROW].itertuples(index=False, name=None)
        false_wins.append(bool(set(wins) - truly_ahead))
        covered.append(((_primary(table)["low"] <= 0) & (_primary(table)["high"] >= 0)).all())
    leads = {
        (row.dataset, row.metric): ties[row.dataset, row.metric] + PLANTED_GAIN
        for row in measured[measured["higher_is_better"]].itertuples()
    }
    found = []
    for study in studies(ties | leads) if leads else ():
        primary = _primary(study.verdicts())
        found += list(primary.loc[primary["higher_is_better"], "verdict"] == "better")
    return Rates(len(covered), _share(false_wins), _share(covered), _share(found) if found else None)


def mean_over(studies: Studies) -> Truth:
    """For studies of fresh tables, the truth is what their differences average."""

    def truth(shifts: Shifts) -> pd.DataFrame:
        tables = pd.concat(study.verdicts() for study in studies(shifts))
        same = [*_ROW, "primary", "design", "higher_is_better", "mean_ranks"]
        return tables.groupby(same, as_index=False)["difference"].mean()

    return truth


def _primary(table: pd.DataFrame) -> pd.DataFrame:
    return table[table["primary"] & (table["mean_ranks"] == "")]


def _truly_ahead(truth: pd.DataFrame) -> set[tuple[str, ...]]:
    """A single quantum method may be ahead although the side that picks among them ties."""
    gain = truth["difference"].where(truth["higher_is_better"], -truth["difference"])
    return set(truth.loc[~truth["primary"] & (gain > _ROUNDING), _ROW].itertuples(index=False, name=None))


def _share(events: Iterable[bool]) -> float:
    return float(pd.Series(list(events), dtype=float).mean())
