"""Enter purely classical models as the quantum side: python -m bench.calibration.classical_panel --help

A win for one of them shows a gap among the default rivals, and no quantum advantage. Exits with 1 if over 5%
of the comparisons are `better`.
"""

import argparse
import re
import sys
import tempfile
import time
import warnings
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from bench.calibration import tables
from bench.calibration.studies import Study
from sklearn.compose import TransformedTargetRegressor
from sklearn.ensemble import ExtraTreesClassifier, ExtraTreesRegressor
from sklearn.exceptions import ConvergenceWarning
from sklearn.gaussian_process import GaussianProcessClassifier, GaussianProcessRegressor
from sklearn.gaussian_process.kernels import Matern
from sklearn.neighbors import KNeighborsClassifier, KNeighborsRegressor
from sklearn.neural_network import MLPClassifier, MLPRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC, SVR

import qmlbench as qb
from qmlbench.reporting.statistics.paired import ALPHA
from qmlbench.running.suites import bundled_suites
from qmlbench.tasks.suite import STRONG_RIVALS

# The classical side of the kernel suite, which is where a user's quantum model is judged.
RIVALS = (*STRONG_RIVALS, "rbf", "linear", "polynomial")
_ROWS = 3000  # at most, which keeps a Gaussian process affordable
_DATASETS = Path(__file__).parents[2] / "datasets"


def _bundled(file: str, rng: np.random.Generator) -> pd.DataFrame:
    table = pd.read_csv(_DATASETS / file)
    table = table.rename(columns={table.columns[-1]: "y"})
    return table.sample(min(len(table), _ROWS), random_state=rng)


# Each table, and what its label holds.
TABLES: dict[str, tuple[Callable[[np.random.Generator], pd.DataFrame], str]] = {
    "breast-cancer": (partial(_bundled, "breast-cancer.csv"), "classes"),
    "banknote": (partial(_bundled, "banknote.csv.gz"), "classes"),
    "magic": (partial(_bundled, "magic.csv.gz"), "classes"),
    "airfoil": (partial(_bundled, "airfoil.csv.gz"), "numbers"),
    "white-wine": (partial(_bundled, "white-wine.csv.gz"), "numbers"),
    "robot-arm": (partial(tables.robot_arm, rows=_ROWS), "numbers"),
    "friedman": (partial(tables.friedman, rows=_ROWS), "numbers"),
    "smooth-classes": (partial(tables.classes, rows=_ROWS), "classes"),
}


def panel(label_kind: str) -> dict[str, Any]:
    """Untuned models, as someone might write them down in a minute."""
    deep = {"hidden_layer_sizes": (64, 64), "early_stopping": True, "max_iter": 500, "random_state": 0}
    if label_kind == "classes":
        return {
            "plain-mlp": MLPClassifier(random_state=0),
            "deep-mlp": MLPClassifier(**deep),
            "extra-trees": ExtraTreesClassifier(random_state=0),
            "neighbours": KNeighborsClassifier(weights="distance"),
            "gaussian-process": GaussianProcessClassifier(10 * Matern(3.0, nu=2.5), optimizer=None),
            "svm-pipeline": make_pipeline(StandardScaler(), SVC(C=10)),
        }
    regressors = {
        "plain-mlp": MLPRegressor(random_state=0),
        "deep-mlp": MLPRegressor(**deep),
        "extra-trees": ExtraTreesRegressor(random_state=0),
        "neighbours": KNeighborsRegressor(weights="distance"),
        "gaussian-process": GaussianProcessRegressor(Matern(3.0, nu=2.5), alpha=0.02, optimizer=None),
        "svm-pipeline": make_pipeline(StandardScaler(), SVR(C=10)),
    }
    return {
        name: TransformedTargetRegressor(model, transformer=StandardScaler())
        for name, model in regressors.items()
    }


def _kernel_suite_as_wide_as(columns: int) -> str:
    """The quantum side gets every column, standardised. Reduced rows would hide any gap among the rivals."""
    text = re.sub(r"(?m)^(qubits|scaling) = .*\n", "", bundled_suites()["kernel"].read_text())
    return f'qubits = {columns}\nscaling = "standard"\n{text}'


def verdicts_on(name: str, seed: int) -> Iterator[pd.Series]:
    """Each model is judged as if it were the only one entered, so that no correction for six shields it."""
    make, label_kind = TABLES[name]
    table, models = make(np.random.default_rng(seed)), panel(label_kind)
    with tempfile.TemporaryDirectory() as folder:
        suite = Path(folder, "kernel.toml")
        suite.write_text(_kernel_suite_as_wide_as(table.shape[1] - 1))
        run = qb.run(
            suite,
            data=table,
            label="y",
            label_kind=label_kind,
            methods=RIVALS,
            quantum=models,
            out=Path(folder, "run"),
            workers=0,
            threads=1,
            report=False,
        )
        if run.failures:
            raise RuntimeError(run.failures[0])
        arrays = {record.id: run.test_arrays(record.id) for record in run.records}
    study = Study(run.manifest.suites["kernel"], run.manifest.datasets, run.records, arrays)
    for model in models:
        records = [record for record in run.records if record.method == model or record.role == "classical"]
        row = replace(study, records=records).verdicts().iloc[0]
        if row["reduction"]:
            raise RuntimeError(f"{model} did not see all of {name}: {row['reduction']}")
        yield row


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tables", nargs="*", help=f"default: {', '.join(TABLES)}")
    parser.add_argument("--seed", type=int, default=0, help="another gives other rows")
    options = parser.parse_args()
    if unknown := set(options.tables) - set(TABLES):
        parser.error(f"there is no table {unknown.pop()!r}")
    warnings.simplefilter("ignore", ConvergenceWarning)
    print("| Table | Model | Rival | Difference | Interval | Verdict |\n|---|---|---|--:|--:|---|")
    rows = []
    for name in options.tables or TABLES:
        for row in verdicts_on(name, options.seed):
            rows.append(row)
            figures = f"{row['difference']:+.3f} | {row['low']:+.3f} to {row['high']:+.3f}"
            print(
                f"| {name} | {row['method']} | {row['baseline']} | {figures} | {row['verdict']} |", flush=True
            )
        print(f"{time.process_time():.0f} s of processor time so far", file=sys.stderr)
    found = pd.DataFrame(rows)
    wins, leads = found["verdict"] == "better", found["difference"] > found["margin"]
    print(f"\n{wins.sum()} of {len(found)} comparisons are better ({wins.mean():.1%}).")
    print(f"{leads.sum()} lead by more than the margin, whatever their verdict.")
    sys.exit(bool(wins.mean() > ALPHA))


if __name__ == "__main__":
    main()
