"""Checks of the audit's assumptions. Each message says what it means for the verdict."""

from selective_labels.audit.checks.check import Check, failed
from selective_labels.audit.checks.log_checks import Evidence, of_log
from selective_labels.audit.checks.model_checks import Direction, of_model

__all__ = ["Check", "Direction", "Evidence", "failed", "of_log", "of_model"]
