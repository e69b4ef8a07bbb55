"""Runs `published/better-than-classical` up to more features, and sums up such a run for the docs.

python -m bench.better_than_classical run FOLDER --features 8
python -m bench.better_than_classical summary FOLDER --figure docs/better-than-classical.png
"""

import re
from argparse import ArgumentParser
from collections.abc import Iterator
from pathlib import Path

import pandas as pd

import qmlbench as qb
from qmlbench.reporting.pages import style
from qmlbench.reporting.pages.sections.variational import beside_published, study_figure
from qmlbench.reporting.statistics.verdicts import is_across_datasets
from qmlbench.running.suites import bundled_suites


def run(folder: Path, features: int, workers: int | None) -> None:
    """The narrowest tables come first, and the same command resumes a run that was stopped."""
    text = bundled_suites()["published/better-than-classical"].read_text()
    suite = folder.with_name(folder.name + "-suite") / "better-than-classical.toml"
    suite.parent.mkdir(parents=True, exist_ok=True)
    suite.write_text(re.sub(r"features = \[.*\]", f"features = {list(range(2, features + 1))}", text))
    print(qb.run(suite, out=folder, workers=workers, threads=1, report=False).status_line)


def summary(folder: Path, figure: Path | None) -> Iterator[str]:
    """Markdown. Of an unfinished run, it takes the widths at which every trial has ended."""
    stored = qb.load(folder)
    (suite,) = stored.manifest.suites.values()
    trials_per_width = stored.manifest.planned_trials // len(suite["sweep"]["features"])
    counts = stored.trials["features"].value_counts()
    widths = sorted(int(width) for width in counts.index[counts == trials_per_width])
    trials = stored.trials[stored.trials["features"].isin(widths) & (stored.trials["status"] == "ok")]
    verdicts = stored.verdicts[
        stored.verdicts["features"].isin(widths) & ~is_across_datasets(stored.verdicts)
    ]
    scores = beside_published(trials)
    if figure:
        figure.write_bytes(style.render(study_figure(scores)))
    yield f"{stored.status_line}. Complete at {', '.join(map(str, widths))} features."
    yield (
        f"Their searches took {trials['published_search_seconds'].sum() / 3600:.0f} recorded hours. "
        f"Our trials' clocks add up to {trials['wall_s'].sum() / 60:.1f} minutes."
    )
    yield from _agreement(scores)
    yield from _conclusions(scores, verdicts)


def _agreement(scores: pd.DataFrame) -> Iterator[str]:
    gaps = (scores["ours"] - scores["published"]).abs()
    yield (
        f"{scores['agrees'].sum()} of {len(scores)} scores agree within two standard errors, and "
        f"{(gaps <= scores['standard_error']).sum()} within one. The median gap is {gaps.median():.3f}."
    )
    yield _table(scores[~scores["agrees"]].drop(columns=["role", "agrees"]))
    ranks = scores.groupby(["dataset", "features"])[["ours", "published"]].rank(ascending=False)
    detailed = scores.assign(equal=gaps < 1e-5, our_rank=ranks["ours"], published_rank=ranks["published"])
    by_method = detailed.groupby("method")
    means = by_method[["ours", "published", "our_rank", "published_rank"]].mean()
    yield _table(means.join(by_method[["agrees", "equal"]].sum()).sort_values("our_rank").reset_index())


def _conclusions(scores: pd.DataFrame, verdicts: pd.DataFrame) -> Iterator[str]:
    """The study found that classical models win, and that entanglement can be left out."""
    primary, others = verdicts[verdicts["primary"]], verdicts[~verdicts["primary"]]
    yield f"Best quantum model against best classical one, by table: {_counted(primary['verdict'])}."
    yield f"Each quantum model against the best classical one: {_counted(others['verdict'])}."
    yield f"Is the best quantum model's control as good? {_counted(primary['control_as_good'])}."
    for side in ("ours", "published"):
        means = ", ".join(f"{role} {mean:.3f}" for role, mean in scores.groupby("role")[side].mean().items())
        yield f"Mean accuracy by role, {side}: {means}."


def _counted(values: pd.Series) -> str:
    return ", ".join(f"{count} {value}" for value, count in values.value_counts().items())


def _table(frame: pd.DataFrame) -> str:
    cells = frame.map(lambda value: f"{value:.3f}" if isinstance(value, float) else str(value))
    rows = [list(frame.columns), ["---"] * frame.shape[1], *cells.to_numpy().tolist()]
    return "\n".join(f"| {' | '.join(row)} |" for row in rows)


def main() -> None:
    parser = ArgumentParser(prog="python -m bench.better_than_classical", description=__doc__)
    parser.add_argument("action", choices=["run", "summary"])
    parser.add_argument("folder", type=Path)
    parser.add_argument("--features", type=int, default=8, help="the widest tables to run")
    parser.add_argument("--workers", type=int)
    parser.add_argument("--figure", type=Path, help="where the summary writes its figure, as PNG")
    options = parser.parse_args()
    if options.action == "run":
        run(options.folder.absolute(), options.features, options.workers)
    else:
        print("\n\n".join(summary(options.folder, options.figure)))


if __name__ == "__main__":
    main()
