"""What a reviewer would hold against a run's verdicts."""

from collections.abc import Iterator

import pandas as pd

from qmlbench.reporting.view import SuiteView
from qmlbench.tasks.suite import CONSTANT

_NAMED = 4


def cautions(view: SuiteView) -> Iterator[str]:
    trials = view.judged_trials
    if places := _usual(trials, "concentrated"):
        yield (
            f"{view.name}: kernel values are concentrated for {places}. They differ too little to be "
            "told apart with a practical number of shots."
        )
    if places := _usual(trials, "at_grid_edge"):
        yield (
            f"{view.name}: validation mostly chose a setting at the edge of its grid for {places}. "
            "A wider grid might score better; the exported trials name the setting."
        )
    yield from _unequal_budgets(view.name, trials)


def _usual(trials: pd.DataFrame, flag: str) -> str:
    """The methods and datasets where the flag is raised in at least half of the repeats."""
    if flag not in trials:
        return ""
    raised = trials[flag].map(bool, na_action="ignore").eq(True)
    shares = raised.groupby([trials["method"], trials["dataset"]], sort=False).mean()
    usual = shares[shares >= 0.5].sort_values(ascending=False, kind="stable")
    named = ", ".join(f"{method} on {dataset}" for method, dataset in usual.index[:_NAMED])
    return named + (f" and {len(usual) - _NAMED} more of {len(shares)}" if len(usual) > _NAMED else "")


def _unequal_budgets(suite: str, trials: pd.DataFrame) -> Iterator[str]:
    if "candidates" not in trials:
        return
    tuned = trials[(trials["role"] != "reference") & (trials["method"] != CONSTANT)]
    if "shortlisted" in tuned:  # a few candidates stand in for a grid by design
        tuned = tuned[~tuned["shortlisted"].eq(True)]
    tried = tuned.groupby("method", sort=False)["candidates"].mean()
    fewer = tried[tried < 0.75 * tried.max()]
    if len(fewer):
        named = ", ".join(f"{method} {count:.3g}" for method, count in fewer.items())
        most = f"{tried.idxmax()} tried {tried.max():.3g} candidates"
        yield f"{suite}: budget use is unequal. {most}, but {named}."
