"""A monotone constraint binds the whole prediction: every stage that has its feature, or none.

Stages' margins add, so it is enough that each is monotone in the same direction.
"""

import numpy as np

from selective_labels.errors import InputError, require_choice
from selective_labels.offsets.learners.base import Learner
from selective_labels.offsets.learners.boosters import Booster
from selective_labels.offsets.learners.glm import GLM
from selective_labels.offsets.learners.own import OwnRegressor, is_constrained
from selective_labels.offsets.plans import Layout, StagePlan

OPTION = "monotone_constraints"


def asked_directions(layout: Layout, planned: list[StagePlan]) -> dict[str, int]:
    """1 or −1 for each constrained feature, whichever stage's settings name it."""
    numbers = [feature.name for feature in layout.features if not feature.levels]
    directions: dict[str, int] = {}
    for plan in planned:
        for name, direction in plan.params.get(OPTION, {}).items():
            require_choice(f"numeric feature in {OPTION}", name, numbers)
            if direction and directions.setdefault(name, direction) != direction:
                raise InputError(f"The two stages' {OPTION} for {name!r} are opposite.")
    if layout.score_column is not None:
        score = layout.features[layout.score_column].name
        if directions.get(score, 1) < 0:
            raise InputError(f"Predictions rise with stage one's score, {score!r}: none can fall.")
    _refuse_own_constraints(layout, planned)
    return directions


def constrained(plan: StagePlan, layout: Layout, directions: dict[str, int]) -> StagePlan:
    """A booster takes the constraints on all its features."""
    if not issubclass(plan.learner, Booster):
        return plan
    names = [layout.features[column].name for column in plan.columns]
    own = {name: directions[name] for name in names if name in directions}
    return plan._replace(params=plan.params | {OPTION: own})


def require_monotone(learner: Learner, kind: str, directions: dict[str, int]) -> None:
    """Besides a booster, only a GLM's straight line can be vouched for."""
    for column, feature in enumerate(learner.features):
        if feature.name not in directions or isinstance(learner, Booster):
            continue
        slope = _slope(learner, column)
        if slope is None or slope * directions[feature.name] < 0:
            fault = "can't be held to it" if slope is None else "goes the other way"
            raise InputError(
                f"{feature.name!r} has a monotone constraint, but is also in the stage that {kind} "
                f"fits, which {fault}. Take it out of that stage, or fit both with boosters."
            )


def _slope(learner: Learner, column: int) -> float | None:
    if not isinstance(learner, GLM) or learner.features[column].kind == "spline":
        return None
    if any(column in interaction.columns for interaction in learner.design.interactions):
        return None
    return float(np.sign(learner.design.split(learner.coefficients)[column][0]))


def _refuse_own_constraints(layout: Layout, planned: list[StagePlan]) -> None:
    columns = [layout.score_column, *(column for plan in planned for column in plan.columns)]
    shared = len(set(columns)) < len(columns)
    for plan in planned:
        if shared and plan.learner is OwnRegressor and is_constrained(plan.params["regressor"]):
            raise InputError(
                f"{plan.kind}'s monotone constraints would bind its own stage alone, and the "
                "stages share a feature. Give each feature to one stage, or use lightgbm."
            )
