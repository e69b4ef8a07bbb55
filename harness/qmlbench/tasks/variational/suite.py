"""The keys of a variational suite."""

from typing import Literal, Self

from pydantic import model_validator

from qmlbench.models.variational.model import HALF_TURN
from qmlbench.models.variational.zoo import MODELS
from qmlbench.tasks.method_tables import MethodEntry, ModelSpec
from qmlbench.tasks.methods.study import LISTINGS as STUDY_LISTINGS
from qmlbench.tasks.methods.study import PREFIX as STUDY_PREFIX
from qmlbench.tasks.rules import VerdictRule, judged_rule
from qmlbench.tasks.suite import STRONG_RIVALS
from qmlbench.tasks.supervised_suite import SupervisedSuite


class VariationalSuite(SupervisedSuite):
    usual_scaling = HALF_TURN
    usual_table = ModelSpec

    methods: tuple[MethodEntry, ...] = (*MODELS, *STRONG_RIVALS)
    # With "better-than-classical", the names in `methods` stand for that study's models, grids and selection.
    protocol: Literal["usual", "better-than-classical"] = "usual"
    verdicts: tuple[VerdictRule, ...] = (judged_rule("train"),)

    def catalog_name(self, name: str) -> str:
        in_study = self.protocol != "usual" and STUDY_PREFIX + name in STUDY_LISTINGS
        return STUDY_PREFIX + name if in_study else name

    @model_validator(mode="after")
    def _study_is_followed(self) -> Self:
        has_own_settings = self.batch_size or self.max_steps or self.gradient != "auto"
        has_tables = not all(isinstance(entry, str) for entry in self.methods)
        if self.protocol != "usual" and (has_own_settings or has_tables):
            raise ValueError("the study fixes its models' settings, so give `methods` as names alone.")
        return self
