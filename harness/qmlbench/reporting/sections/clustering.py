"""The clustering suite's part of a report."""

from collections.abc import Iterator
from itertools import pairwise

import pandas as pd

from qmlbench.reporting.blocks import Block, Claim, SuiteView, Table, Text
from qmlbench.reporting.sections import clustering_figures as figures
from qmlbench.reporting.statistics import ALPHA, PairedDifference
from qmlbench.tasks.clustering.suite import CIRCUIT_METHOD, DRAWN, MODES, REPEATED_STAGES, WHOLE

_SOURCE = "Liu, Wang and Chen (2022), doi:10.7544/issn1000-1239.20210333"
_VARIANTS = {"qc-pca-literal": "as published", "qc-pca": "with separated centres"}
_OUTLIER_RIVALS = {"K-Means": ("k-means",), "QC, EDQC and NSQC": ("qc", "edqc", "nsqc")}
_SCORES = ["accuracy", "ari", "nmi", "constant_accuracy", "silhouette", "iterations", "wall_s"]
_RESOURCES = [
    *("walk", "qubits", "depth", "dense_gates", "elementary_gates", "post_selection", "fidelity"),
    *("singular_value_error", "singular_value_tolerance", "oracle_calls", "search_success"),
    *("circuits", "shots", "mode_agreement", "wall_s"),
]


def blocks(view: SuiteView) -> Iterator[Block]:
    repeats = pd.concat([view.ok(stage) for stage in REPEATED_STAGES])
    if len(repeats):
        yield figures.scores(repeats)
        yield _means(
            "scores", "Means over repeats. A fixed table is scored on random halves.", repeats, _SCORES
        )
    if len(whole := view.ok(WHOLE)):
        yield _means("whole", "One fit to all the rows of each fixed table.", whole, _SCORES)
    pictured = pd.concat([view.ok(DRAWN), whole])
    pictured = pictured[pictured["seed"] == view.spec["first_seed"]]
    drawn = [
        figures.assignments(view, pictured),
        figures.potential(view, pictured),
        figures.outliers_and_iterations(view, repeats, outlier_series(view)),
        figures.search(view),
    ]
    yield from filter(None, drawn)
    on_circuits = pd.concat([view.ok(MODES), repeats[repeats["method"] == CIRCUIT_METHOD]])
    if len(on_circuits):
        yield Text(
            "Only qc-pca-circuit runs circuits. A dense walk applies each power of the walk operator as one "
            "matrix, which counts once towards depth; elementary gates are the count with those written out."
        )
        yield _means("resources", "What circuit mode used, per trial.", on_circuits, _RESOURCES)


def protocol(view: SuiteView) -> str:
    spec = view.spec
    rows = "standardised rows" if spec["scaling"] == "standard" else "rows"
    return (
        f"Every method clusters the same {rows} into the same number of clusters, over {spec['repeats']} "
        "repeats. A repeat draws new rows from a generator, or takes a random half of a fixed table (at most "
        f"{spec['max_rows']:,} rows), where intervals allow for the rows that repeats share. A candidate is "
        "one setting or one restart. Fits that differ only in their starting centres, as those of K-Means "
        "and QC-PCA do, are chosen by their own summed distance, NSQC's by separation and consistency, and "
        "others and the baseline by silhouette. Labels serve only for scoring and for the number of "
        "clusters. Accuracy is under the best matching of clusters to classes, without planted outliers."
    )


def claims(view: SuiteView) -> Iterator[Claim]:
    for variant, wording in _VARIANTS.items():
        yield from _ranking_claim(view, variant, wording)
    for variant, wording in _VARIANTS.items():
        yield from _outlier_claim(view, variant, wording)


def outlier_series(view: SuiteView) -> dict[str, float]:
    """Each dataset's share of outliers, among those that differ in nothing else from the most polluted."""
    recipes = {
        spec["name"]: (spec["options"].get("outliers", 0.0), spec["options"] | {"outliers": None})
        for spec in view.spec["datasets"]
        if (spec["source"] or spec["name"]) == "blobs"
    }
    most, recipe = max(recipes.values(), key=lambda entry: entry[0], default=(0.0, {}))
    return {name: share for name, (share, other) in recipes.items() if most and other == recipe}


def _means(name: str, caption: str, trials: pd.DataFrame, columns: list[str]) -> Table:
    keys = ["dataset", "method", *(["backend", "walk"] if "walk" in columns else [])]
    numbers = [column for column in columns if column in trials and column not in keys]
    frame = trials.groupby(keys, sort=False)[numbers].mean().dropna(axis="columns", how="all")
    return Table(name=name, caption=caption, frame=frame.reset_index())


def _ranking_claim(view: SuiteView, variant: str, wording: str) -> Iterator[Claim]:
    """The order of the accuracies that the suite lists as claimed. Each step down must be beyond chance."""
    listed = [entry for entry in view.spec["expected"] if entry["claim"] and entry["metric"] == "accuracy"]
    listed = [entry for entry in listed if {"dataset", "method"} <= entry["where"].keys()]
    listed.sort(key=lambda entry: -entry["value"])
    if len(listed) < 2 or listed[0]["where"]["method"] not in _VARIANTS:
        return
    order = [variant, *(entry["where"]["method"] for entry in listed[1:])]
    dataset = listed[0]["where"]["dataset"]
    yield _claim(
        f"QC-PCA {wording} heads this ranking on {dataset}",
        " > ".join(f"{name} {entry['value']:g}" for name, entry in zip(order, listed, strict=True)),
        _accuracies(view, dataset, {*order, "k-means"}),
        list(pairwise(order)),
    )


def _outlier_claim(view: SuiteView, variant: str, wording: str) -> Iterator[Claim]:
    if (shares := outlier_series(view)) and variant in view.spec["methods"]:
        dataset = max(shares, key=shares.__getitem__)
        for title, rivals in _OUTLIER_RIVALS.items():
            yield _claim(
                f"QC-PCA {wording} resists outliers better than {title}, here at {shares[dataset]:.0%}",
                "stated, with no experiment on outliers",
                _accuracies(view, dataset, {variant, *rivals}),
                [(variant, rival) for rival in rivals],
            )


def _accuracies(view: SuiteView, dataset: str, methods: set[str]) -> pd.DataFrame:
    """Seeds by methods."""
    trials = view.ok(DRAWN).reindex(columns=["dataset", "seed", "method", "accuracy"])
    chosen = trials[(trials["dataset"] == dataset) & trials["method"].isin(methods)]
    return chosen.pivot(index="seed", columns="method", values="accuracy").dropna()


def _claim(statement: str, published: str, accuracies: pd.DataFrame, wins: list[tuple[str, str]]) -> Claim:
    """Every one of `wins` must hold, so each is tested at the full level with no correction."""
    said = {"statement": statement, "published": published, "source": _SOURCE}
    if len(accuracies) < 2 or not {name for pair in wins for name in pair} <= set(accuracies):
        return Claim(**said, measured="needs each method, over two repeats or more", outcome="not measured")
    means = accuracies.mean().sort_values(ascending=False, kind="stable")
    scores = (f"{name} {mean:.3f} ({accuracies[name].iloc[0]:.2f})" for name, mean in means.items())
    measured = f"Mean of {len(accuracies)} repeats (the first alone): {', '.join(scores)}"
    unproven = [
        f"{winner} > {loser}"
        for winner, loser in wins
        if not PairedDifference.of((accuracies[winner] - accuracies[loser]).to_numpy()).interval(ALPHA)[0] > 0
    ]
    if unproven:
        return Claim(
            **said, measured=f"{measured}. Not shown: {', '.join(unproven)}", outcome="not reproduced"
        )
    return Claim(**said, measured=measured, outcome="reproduced")
