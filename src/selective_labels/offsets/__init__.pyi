from .estimators import OffsetClassifier as OffsetClassifier
from .estimators import OffsetRegressor as OffsetRegressor
from .loading import load as load
from .premium import FrequencySeverity as FrequencySeverity

Notice: type[UserWarning]
