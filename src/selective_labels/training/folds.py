"""Score each of a log's cases with a model that saw neither it nor the rest of its cluster."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from selective_labels.core.folds import draw_folds
from selective_labels.core.notes import Note
from selective_labels.decision_log.decision_log import DecisionLog
from selective_labels.training.correction import Labels, corrected_labels
from selective_labels.training.fitted import Fitted, known_outcomes, require_outcomes
from selective_labels.training.predictors import content_keys


@dataclass(frozen=True)
class Folds:
    """Every model shares these folds, and the correction that is made for each."""

    log: DecisionLog
    seed: int

    def scores(self, model: Any, corrected: bool) -> np.ndarray:
        score = np.empty(len(self.log))
        for fold, train in enumerate(self._training_cases):
            chance = self._labels[fold].chance if corrected else known_outcomes(self.log, train)
            score[~train] = self._fit(model, chance).risk(self.log.features[~train])
        return score

    def fit_whole_log(self, model: Any, corrected: bool) -> Fitted:
        return self._fit(model, self._whole.chance if corrected else known_outcomes(self.log))

    @property
    def correction(self) -> Labels:
        """It is made in every fold or in none: a mixture would put scores on two scales."""
        if not self._whole.corrected or all(labels.corrected for labels in self._labels):
            return self._whole
        reasons = next(labels.notices for labels in self._labels if not labels.corrected)
        notice = Note(
            "not_corrected",
            "The whole log would just allow a correction, but one of its folds does not.",
        )
        return replace(self._whole, corrected=False, notices=(notice, *reasons))

    def _fit(self, model: Any, chance: np.ndarray) -> Fitted:
        log, units = self.log, (self.log.decisions.cluster, self.log.decisions.count)
        return Fitted.of(model, log.feature_encoder, log.features, chance, self.seed, *units)

    @cached_property
    def _training_cases(self) -> list[np.ndarray]:
        fold = draw_folds([self.log.once(content_keys)], self.seed, self.log.decisions.cluster)
        return [fold != k for k in np.unique(fold)]

    @cached_property
    def _whole(self) -> Labels:
        for train in self._training_cases:
            require_outcomes(self.log, train)
        return corrected_labels(self.log)

    @cached_property
    def _labels(self) -> list[Labels]:
        return [corrected_labels(self.log, train) for train in self._training_cases]
