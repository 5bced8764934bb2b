"""Every learner, by name. One line here puts a learner in Python, the command and the pipeline."""

from selective_labels.offsets.learners.base import Learner
from selective_labels.offsets.learners.boosters import LightGBM, XGBoost
from selective_labels.offsets.learners.glm import GLM
from selective_labels.offsets.learners.kernel import Kernel
from selective_labels.offsets.learners.neural import Neural

LEARNERS: dict[str, type[Learner]] = {
    "glm": GLM,
    "lightgbm": LightGBM,
    "xgboost": XGBoost,
    "kernel": Kernel,
    "neural": Neural,
}
