"""Every learner, by name. One line here puts a learner in Python, the command and the pipeline."""

from typing import Any

from selective_labels.core.errors import require_choice
from selective_labels.offsets.learners.base import Learner
from selective_labels.offsets.learners.boosters import LightGBM, XGBoost
from selective_labels.offsets.learners.glm import GLM
from selective_labels.offsets.learners.own import configured
from selective_labels.offsets.learners.smooth import Kernel, Neural

LEARNERS: dict[str, type[Learner]] = {
    "glm": GLM,
    "lightgbm": LightGBM,
    "xgboost": XGBoost,
    "kernel": Kernel,
    "neural": Neural,
}


def check_learner(learner: Any, params: dict[str, Any]) -> None:
    """`learner` is a name, or a user's own regressor."""
    if isinstance(learner, str):
        require_choice("learner", learner, LEARNERS)
        LEARNERS[learner].with_defaults(params)
    else:
        configured(learner, params)
