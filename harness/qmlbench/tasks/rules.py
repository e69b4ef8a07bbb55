"""How a suite's trials are judged: the rules of its verdicts, and the values that it should give."""

from typing import Literal, TypeAlias

from pydantic import NonNegativeFloat, PositiveFloat

from qmlbench.records.base import Scalar, Strict

ClaimOutcome: TypeAlias = Literal["reproduced", "not reproduced", "undecided", "not testable as published"]


class Expected(Strict):
    """A value, and the trials that should give it."""

    where: dict[str, Scalar]  # trial columns, such as method and seed
    metric: str
    value: float
    tolerance: NonNegativeFloat
    source: str
    over: Literal["each", "mean"] = "each"
    claim: bool = False  # someone's claim: a miss is shown, and does not fail the run
    # Only a `published` value was printed by its source. A `recomputed` one was worked out for a published
    # set-up, and a `self-check` is a test of our own. Neither is listed among the published claims.
    kind: Literal["published", "recomputed", "self-check"] = "published"
    # What the source leaves out, if its value cannot be tested as published. Ours is still shown.
    untestable: str = ""


def claim_outcome(
    estimate: float, interval: tuple[float, float], claimed: tuple[float, float]
) -> ClaimOutcome:
    """Judge a claim that the true value lies in the range `claimed`, from an estimate and its interval.

    Only an interval wholly outside the range counts against a claim, so too few repeats leave it undecided.

    >>> claim_outcome(5.0, (2.0, 14.0), claimed=(8.0, float("inf")))
    'undecided'
    """
    (low, high), (least, most) = interval, claimed
    if least <= estimate <= most:
        return "reproduced"
    return "not reproduced" if high < least or low > most else "undecided"


class VerdictRule(Strict):
    """How the trials of one stage are compared. Trials pair up by dataset, params and seed."""

    stage: str
    metric: str
    higher_is_better: bool
    validation: str  # the metric that picks the classical baseline; it never depends on test rows
    validation_higher_is_better: bool
    # `resampled` splits of one dataset need the metrics train_rows and test_rows. `independent` repeats
    # share nothing. `censored` is for times, where a miss is infinite and the margin is in log10 of a ratio.
    design: Literal["resampled", "independent", "censored"]
    margin: PositiveFloat  # differences within it count as equivalent
    optional: bool = False  # its stage or metrics may be absent, which is otherwise taken for a mistake


def judged_rule(stage: str) -> VerdictRule:
    """Test accuracy on resampled splits, against the baseline with the best validation Brier score."""
    return VerdictRule(
        stage=stage,
        metric="accuracy",
        higher_is_better=True,
        validation="validation_brier",
        validation_higher_is_better=False,
        design="resampled",
        margin=0.02,
        optional=True,
    )
