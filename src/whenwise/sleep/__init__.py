"""Sleep from wrist accelerometers: onset, wake-up and sleep measures for each night."""

from whenwise.sleep.checking import check
from whenwise.sleep.demonstration import demo
from whenwise.sleep.evaluation import Evaluation, evaluate
from whenwise.sleep.model import Model, load
from whenwise.sleep.prediction import Prediction, predict
from whenwise.sleep.training import Training, train

__all__ = [
    "Evaluation",
    "Model",
    "Prediction",
    "Training",
    "check",
    "demo",
    "evaluate",
    "load",
    "predict",
    "train",
]
