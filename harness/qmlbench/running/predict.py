"""`qmlbench.predict`: score new rows with a model that a trial stored."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path

import pandas as pd

from qmlbench.data.preparation import Preparation
from qmlbench.data.tables.dataset import table_features
from qmlbench.errors import InputError, unknown_name
from qmlbench.records.base import Array
from qmlbench.records.run import DatasetInfo
from qmlbench.records.trial import TrialRecord
from qmlbench.reporting.run import Run, load
from qmlbench.running import format_1_models
from qmlbench.tasks.presets import validate_suite
from qmlbench.tasks.stored_models import stored_predictions
from qmlbench.tasks.sweeps import suite_at


def predict(
    run: Run | str | Path,
    method: str,
    data: str | Path | pd.DataFrame,
    *,
    suite: str | None = None,
    dataset: str | None = None,
    seed: int | None = None,
    layers: bool = False,
    header: bool = True,
    encoding: str | None = None,
) -> pd.DataFrame:
    """Predict new rows with a model that a run stored. The rows are prepared as its training rows were.

    Parameters
    ----------
    run : Run, str or Path
        A full run or its folder. A baseline lacks most models.
    method : str
        A name from the column `method` of the run's trials. Your own estimators store no model.
    data : str, Path or DataFrame
        The new rows. Columns are found by name, in any order.
    suite, dataset : str, optional
        Which model to take, if the table fits several.
    seed : int, optional
        The repeat whose model is used. By default the first that stored one.
    layers : bool
        For a network of the gradient suite, also give the scaled inputs and each layer's values.
    header : bool
        False if a file's first row is data.
    encoding : str, optional
        The encoding of a text file. By default it is detected.

    Returns
    -------
    DataFrame
        A row for each row of `data`, with its `prediction` and, for classes, each class's probability.
        `attrs["model"]` names the trial that was used. `attrs["clipped_rows"]` counts the rows that were
        clipped to the range of the training rows, and `attrs["notes"]` tells of clipped and skipped rows.

    Examples
    --------
    >>> import qmlbench as qb
    >>> from sklearn.datasets import load_iris
    >>> iris = load_iris(as_frame=True).frame
    >>> study = qb.run(data=iris, label="target", methods="linear-all", repeats=1, workers=0, report=False)
    >>> qb.predict(study, "linear-all", iris.iloc[[0, 120]])["prediction"].tolist()
    [0, 2]
    """
    stored = run if isinstance(run, Run) else load(run)
    models = [record for record in stored.records if record.metrics.get("has_model")]
    if not models:
        raise InputError(f"{stored.path} holds no model to predict with.")
    trials = [record for record in stored.records if record.method == method and record.status == "ok"]
    if trials and all(record.is_own and not record.metrics.get("has_model") for record in trials):
        raise InputError(
            f"The run stores no model of your own {method!r}, since opening one would execute code. "
            f"Fit it yourself, with the settings that `qmlbench export {stored.path}` shows."
        )
    for column, wanted in {"suite": suite, "dataset": dataset, "method": method, "seed": seed}.items():
        models = _narrowed(models, column, wanted)
    notes: list[str] = []

    def read(info: DatasetInfo) -> Array:
        columns = info.encoding or {"columns": [{"name": name} for name in info.feature_names]}
        return table_features(data, columns, notes.append, header=header, encoding=encoding)

    record, info, features = _fitting_model(stored, models, read)
    arrays = stored.arrays(record.id)
    if set(record.arrays) - set(arrays):
        raise InputError(
            f"{stored.path} lacks this model's arrays, as a compact baseline does. Use a full run."
        )
    settings = stored.manifest.suites[record.suite]
    if stored.manifest.stored_version == 1:
        settings = format_1_models.upgraded_suite(settings)
        arrays = format_1_models.upgraded_arrays(settings["task"], record, arrays, len(info.classes))
    spec = suite_at(validate_suite(settings, f"{stored.path}/run.json"), record.params)
    clipped = Preparation.from_arrays(arrays).clipped_rows(features) if "preparation_fill" in arrays else 0
    if clipped:
        notes.append(
            f"{clipped:,} of {len(features):,} rows lie outside the range of the training rows, "
            "and were clipped to it."
        )
    output = pd.DataFrame(stored_predictions(spec, record, arrays, info.classes, features, layers=layers))
    if info.encoding.get("labels") and output["prediction"].isin(info.classes).all():
        as_written = dict(zip(info.classes, info.encoding["labels"], strict=True))
        output["prediction"] = output["prediction"].map(as_written)
    if isinstance(data, pd.DataFrame):
        output.index = data.index
    output.attrs = {"model": record.label, "clipped_rows": clipped, "notes": list(dict.fromkeys(notes))}
    return output


def _narrowed(models: list[TrialRecord], column: str, wanted: str | int | None) -> list[TrialRecord]:
    matching = [record for record in models if wanted is None or getattr(record, column) == wanted]
    if not matching:
        known = {str(getattr(record, column)) for record in models}
        raise unknown_name(f"{column} with a stored model,", str(wanted), known)
    return matching


def _fitting_model(
    run: Run, models: Sequence[TrialRecord], read: Callable[[DatasetInfo], Array]
) -> tuple[TrialRecord, DatasetInfo, Array]:
    """The first model of the one dataset whose columns the table has."""
    first = {(record.suite, record.dataset): record for record in reversed(models)}
    infos = [info for info in run.manifest.datasets if (info.suite, info.name) in first]
    if len(infos) == 1:
        return first[infos[0].suite, infos[0].name], infos[0], read(infos[0])
    fitting = []
    for info in infos:
        with suppress(InputError):
            fitting.append((first[info.suite, info.name], info, read(info)))
    if len(fitting) != 1:
        choices = ", ".join(f"{info.name} ({info.suite})" for info in [fit[1] for fit in fitting] or infos)
        cause = "fits several models" if fitting else "fits no model"
        raise InputError(f"The table {cause}. Choose with --dataset or --suite from: {choices}.")
    return fitting[0]
