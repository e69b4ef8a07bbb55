"""The methods of a paper: what was really run, from the stored run alone."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import pandas as pd

from qmlbench.records.run import FORMAT_VERSION
from qmlbench.records.trial import TrialRecord
from qmlbench.reporting import wording
from qmlbench.reporting.pages import references
from qmlbench.reporting.pages.answer import truncation
from qmlbench.reporting.pages.blocks import Cited, Prose, Table
from qmlbench.reporting.pages.cells import table_of
from qmlbench.reporting.pages.conditions import condition_sentences, device_sentences
from qmlbench.reporting.pages.judged import JudgedSide
from qmlbench.reporting.pages.sections import section_of
from qmlbench.reporting.statistics.criteria import design_of_repeats
from qmlbench.reporting.statistics.pairing import best_of
from qmlbench.reporting.stored import StoredRun
from qmlbench.reporting.view import SuiteView
from qmlbench.reporting.wording import counted, listed, number, span
from qmlbench.tasks.metrics import METRICS
from qmlbench.tasks.suite import CONSTANT
from qmlbench.tasks.sweeps import sweep_column

_DESIGNS = {
    "independent": "each repeat had freshly drawn rows",
    "folds": "folds took turns to test",
    "blocks": "each repeat had a block of rows to itself",
    "fixed": "every repeat was tested on the same given rows",
    "ordered": "earlier rows trained and later rows tested",
    "resampled": "each repeat split the rows anew",
}
_INTERVALS = {
    "independent": Cited("Fresh draws get a t interval over repeats."),
    "blocks": Cited("Blocks get a t interval over blocks."),
    "folds": Cited(
        "Rotating folds get a t interval over repeats with Nadeau and Bengio's correction, widened for "
        "the training rows that fits share.",
        ["nadeau2003"],
    ),
    "fixed": Cited("A fixed split gets an interval over its test rows and the spread of the fits."),
    "ordered": Cited(
        "A split in time gets an interval over periods of its test rows and the spread of the fits."
    ),
    "resampled": Cited(
        "Repeats that share rows get a t interval with at least Nadeau and Bengio's correction.",
        ["nadeau2003"],
    ),
    "censored": Cited(
        "Times are compared as logarithms, between the methods whose pilot runs were fastest, and a missed "
        "target counts as the whole time budget."
    ),
    "datasets": Cited(
        "The verdict across datasets is a t interval over datasets, without any positive control."
    ),
}
_ROLES = {  # for one method, and for several
    "quantum": ("The quantum method was", "The quantum methods were"),
    "quantum-inspired": (
        "The quantum-inspired method, which ran classically, was",
        "The quantum-inspired methods, which ran classically, were",
    ),
    "classical": ("The classical method was", "The classical methods were"),
    "control": ("The control was", "The controls were"),
}


@dataclass(frozen=True)
class Part:
    title: str
    prose: Prose
    searches: Table | None = None


def parts(run: StoredRun, sides: Sequence[JudgedSide]) -> Iterator[Part]:
    """A paragraph for each suite that has begun, one on the statistics, and one on the software."""
    for view in (view for view in run.views if len(view.trials)):
        own_sides = [side for side in sides if side.view is view]
        yield Part(f"Suite {view.name}", _suite_methods(view, own_sides), _search_table(view))
    if sides:
        yield Part("Statistics", _statistics(run.verdicts, run.manifest.stored_version))
    yield Part("Software", _software(run))


def bibtex(run: StoredRun, cited_in: Sequence[Part]) -> str:
    keys = (key for part in cited_in for sentence in part.prose.sentences for key in sentence.keys)
    return references.bibtex(keys, run.manifest.environment.packages)


def _suite_methods(view: SuiteView, sides: Sequence[JudgedSide]) -> Prose:
    trials, section = _judged_trials(view), section_of(view)
    finished = [record for record in view.records if record.status == "ok"]
    stages = set(trials["stage"])
    judged = [record for record in finished if record.stage in stages]
    sentences = [
        *_data(view, trials),
        *_roles(trials),
        *_left_out(view),
        *_absent_rivals(sides),
        Cited(section.protocol(view) if hasattr(section, "protocol") else ""),
        *map(Cited, condition_sentences(judged) if judged else device_sentences(finished)),
        *_reductions(judged),
        *_sweep(view),
        *_budget(view, trials),
        Cited(truncation(view)),
        *_judging(view, sides),
    ]
    return Prose([sentence for sentence in sentences if sentence.text])


def _statistics(verdicts: pd.DataFrame, stored_version: int) -> Prose:
    designs = set(verdicts["design"])
    sentences = [
        Cited(
            "On each dataset, the primary comparison sets the judged side against the classical side. A "
            "side with several methods fields, in each repeat, the one that did best on that repeat's "
            "validation rows. All other comparisons are exploratory."
        ),
        *(sentence for design, sentence in _INTERVALS.items() if design in designs),
        Cited(
            "Holm's procedure holds the chance of any false better or worse among a suite's primary "
            "scores, or among its times, to 5%, and each interval is at the level of its step in that "
            "procedure.",
            ["holm1979"],
        ),
        Cited(
            "Equivalent means that the whole interval lies within the margin, and no advantage that it ends "
            "below the margin. With J repeats, an interval reaches at least 2/sqrt(J) margins each way. "
            "A failed or missing trial never makes a win."
        ),
    ]
    if stored_version == 1:
        sentences.append(
            Cited(
                "The trials ran under qmlbench 0.1.0, where every method saw the same reduced rows and "
                "searched a full grid. They were judged anew by these rules."
            )
        )
    return Prose(sentences)


def _search_table(view: SuiteView) -> Table | None:
    """What each method is, and what its search covered. A run of format 1 recorded neither."""
    trials = _judged_trials(view)
    if "searched" not in trials:
        return None
    descriptions = {
        record.method: record.conditions.description
        for record in reversed(view.records)
        if record.role != "reference" and record.status == "ok"
    }
    rows = []
    for method, own in trials.groupby("method", sort=False):
        rows.append(
            {
                "method": method,
                "what it is": descriptions.get(str(method), ""),
                "candidates": span(own["candidates"]),
                "range searched": _joined_ranges(own["searched"].dropna()),
            }
        )
    caption = f"The methods of {view.name}, and what each search covered in the first repeats of all datasets"
    frame = table_of(rows)
    return Table(name=f"{view.name}-searches", caption=caption, frame=frame, folded=True) if rows else None


def _joined_ranges(searches: Sequence[str]) -> str:
    """From the metric `searched`, such as "bandwidth 0.1 3.0; kernel rbf poly"."""
    values: dict[str, list[float | str]] = defaultdict(list)
    for part in (part for text in searches for part in text.split("; ") if part):
        name, *words = part.split(" ")
        values[name] += [wording.number_or_text(word) for word in words]
    return "; ".join(f"{name.replace('_', ' ')} {_range(tried)}" for name, tried in values.items())


def _range(values: Sequence[Any]) -> str:
    return span(values) if _are_numbers(values) else listed(map(str, dict.fromkeys(values)))


def _are_numbers(values: Sequence[Any]) -> bool:
    return all(isinstance(value, int | float) for value in values)


def _judged_trials(view: SuiteView) -> pd.DataFrame:
    stages = [rule["stage"] for rule in view.spec["verdicts"]]
    return view.trials[view.trials["stage"].isin(stages) & (view.trials["status"] == "ok")]


def _data(view: SuiteView, trials: pd.DataFrame) -> Iterator[Cited]:
    entries = {spec["name"]: spec for spec in view.spec["datasets"]}
    by_design: dict[str, dict[str, list[str]]] = defaultdict(lambda: defaultdict(list))
    keys: dict[str, list[str]] = defaultdict(list)
    for name, own in trials.groupby("dataset", sort=False):
        if name not in view.datasets:
            continue
        info, spec = view.datasets[name], entries[name]
        design = design_of_repeats(view.spec, name, info)
        facts = [counted(own["seed"].nunique(), "repeat")]
        if view.spec["task"] != "clustering" and {"train_rows", "test_rows"} <= set(own):
            train, test = (own[column].dropna() for column in ("train_rows", "test_rows"))
            facts += (
                [f"{span(train)} training and {span(test)} test rows"] if len(train) and len(test) else []
            )
        by_design[design][", ".join(facts)].append(name)
        if not spec.get("file") and not info.encoding:
            keys[design] += references.dataset_keys(spec.get("source") or name, info.source)
    for design, by_size in by_design.items():
        places = ", and on ".join(f"{listed(names)} ({size})" for size, names in by_size.items())
        is_sampled = view.spec["task"] == "clustering" and design == "resampled"
        how = "each repeat took a random sample of the rows" if is_sampled else _DESIGNS[design]
        yield Cited(f"{wording.capitalised(how)} on {places}.", list(dict.fromkeys(keys[design])))
    if by_design and view.spec["task"] != "clustering":
        held_out = (
            "on validation rows" if view.spec["split"]["validation"] else "by cross-validation within them"
        )
        yield Cited(
            "All methods saw the same splits. Preparation was fitted on the training rows, and settings were "
            f"chosen {held_out}."
        )


def _roles(trials: pd.DataFrame) -> Iterator[Cited]:
    trials = trials[trials["method"] != CONSTANT]
    for role, (of_one, of_several) in _ROLES.items():
        if names := list(trials.loc[trials["role"] == role, "method"].unique()):
            yield Cited(
                f"{of_several if names[1:] else of_one} {listed(names)}.", references.method_keys(names)
            )


def _left_out(view: SuiteView) -> Iterator[Cited]:
    datasets_by_cause: dict[tuple[str, str], list[str]] = defaultdict(list)
    for info in view.datasets.values():
        for cause in info.left_out.items():
            datasets_by_cause[cause].append(info.name)
    for (method, reason), datasets in datasets_by_cause.items():
        yield Cited(f"On {listed(datasets)}, {method} was left out, since {reason}.")


def _absent_rivals(sides: Sequence[JudgedSide]) -> Iterator[Cited]:
    rows = (row for side in sides for row in side.rows)
    if absent := dict.fromkeys(name for row in rows for name in row.absent_rivals.split(", ") if name):
        yield Cited(f"These strong rivals did not take part: {listed(absent)}.")


def _reductions(records: Sequence[TrialRecord]) -> Iterator[Cited]:
    """A sample of a long table, and for formats 1 and 2 any reduction, since they recorded no inputs."""
    methods_by_place: dict[str, dict[str, None]] = defaultdict(dict)
    for record in records:
        inputs = record.conditions.inputs
        if inputs and inputs.training_rows:
            methods_by_place[f"On {record.dataset}, a sample of {inputs.training_rows:,} training rows"][
                record.method
            ] = None
        elif not inputs and (reduction := record.metrics.get("reduction")):
            methods_by_place[f"On {record.dataset}, {reduction}"][record.method] = None
    for place, methods in methods_by_place.items():
        yield Cited(f"{place} went to {listed(methods)}.")


def _software(run: StoredRun) -> Prose:
    versions = references.software(run.manifest.environment.packages, run.records)
    named = [f"{name} {version}" for name, version in versions.items()]
    sentences = [Cited(f"The study ran on {listed(named)}.", list(versions))]
    if (stored := run.manifest.stored_version) < FORMAT_VERSION:
        sentences.append(
            Cited(f"Its trials are stored in format {stored}, which recorded no scaling or fixed settings.")
        )
    return Prose(sentences)


def _sweep(view: SuiteView) -> Iterator[Cited]:
    for key, values in view.spec.get("sweep", {}).items():
        shown = (number(value, 6) if _are_numbers([value]) else value for value in values)
        yield Cited(f"A sweep set {wording.title(sweep_column(key))} to {listed(shown)}.")


def _budget(view: SuiteView, trials: pd.DataFrame) -> Iterator[Cited]:
    limits = {name: limit for name, limit in view.spec["budget"].items() if limit}
    words = (
        f"{number(limit, 12)} {name.removesuffix('s') if limit == 1 else name}"
        for name, limit in limits.items()
    )
    yield Cited(f"A trial could spend up to {listed(words)}.")
    if hasattr(section := section_of(view), "other_budgets"):
        yield Cited(section.other_budgets(view))
    if "candidates" in trials and len(tuned := trials[trials["method"] != CONSTANT]):
        tried = tuned.groupby("method", sort=False)["candidates"].max()
        if len(fewer := tried[tried < limits["candidates"]]):
            by_count = fewer.groupby(fewer).groups
            parts = (f"{number(count)} for {listed(names)}" for count, names in by_count.items())
            yield Cited(f"Some searches had fewer candidates: at most {'; '.join(parts)}.")
    if over := int((view.trials["status"] == "over_budget").sum()):
        yield Cited(f"{counted(over, 'trial')} ran over budget and gave no result.")


def _judging(view: SuiteView, sides: Sequence[JudgedSide]) -> Iterator[Cited]:
    rows = [row for side in sides for row in side.rows]
    margins = defaultdict(list)
    for row in rows:
        is_time = row.design == "censored"
        margin = f"{number(10**row.margin)}{wording.TIMES}" if is_time else number(row.margin)
        margins[margin].append(wording.title(row.metric))
    if margins:
        judged = (f"{listed(dict.fromkeys(metrics))}, with {margin}" for margin, metrics in margins.items())
        yield Cited(f"Methods were judged by {', and by '.join(judged)} as the margin of equivalence.")
    picking = dict.fromkeys(
        wording.title(METRICS[name].selected_by)
        for info in view.datasets.values()
        if (name := info.metric) in METRICS and any(row.dataset == info.name for row in rows)
    )
    if picking and not any(
        rule["validation"] and rule["design"] != "censored" for rule in view.spec["verdicts"]
    ):
        yield Cited(f"Each side's method was picked by its validation {' or '.join(picking)}.")
    if named := dict.fromkeys(row.method for row in rows if row.method != best_of(row.role)):
        yield Cited(f"The primary comparisons name {listed(named)}.")
