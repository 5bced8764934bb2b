"""scikit-learn's own checks of an estimator.

They fit bare arrays, which are no log: they hold no decision. So each check is run on a classifier
that takes every row as accepted. Only those in `CANNOT_APPLY` are then left.
"""

import pytest
from sklearn.utils import estimator_checks
from sklearn.utils.estimator_checks import parametrize_with_checks

from selective_labels import SelectionClassifier
from selective_labels.offsets.arguments import as_frame

pytestmark = pytest.mark.filterwarnings("ignore::selective_labels.offsets.Notice")

CANNOT_APPLY = {
    "check_dataframe_column_names_consistency": (
        "It wants prediction to refuse other columns, or another order, than fit was given. But "
        "fit needs the log's columns too, and prediction finds the features by name."
    ),
    "check_sample_weights_list": "Like all checks of weights: fit takes none, as a row is a case.",
    "check_param_validation": "It reads `_parameter_constraints`, which is private to the library.",
}


class EveryRowAccepted(SelectionClassifier):
    def fit(self, X, y):
        return super().fit(as_frame(X).assign(accepted=1), y)


@parametrize_with_checks([EveryRowAccepted(decision="accepted")])
def test_scikit_learns_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize("name", CANNOT_APPLY)
def test_no_check_is_excused_that_would_pass(name):
    with pytest.raises((AssertionError, AttributeError, TypeError, ValueError)):
        getattr(estimator_checks, name)("classifier", EveryRowAccepted(decision="accepted"))
