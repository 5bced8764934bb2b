from .audit.evaluation import Evaluation as Evaluation
from .audit.evaluation import evaluate as evaluate
from .core.errors import InputError as InputError
from .decision_log.cases import Cases as Cases
from .methods.curve import Curve as Curve
from .offsets.jobs.compare import compare as compare
from .simulation.cases import simulate as simulate
from .training.classifier import SelectionClassifier as SelectionClassifier
