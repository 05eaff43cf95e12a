"""Who does what to whom, and when, from pose tracks.

>>> model = behavior.train("poses/", labels="scored/", fps=30).model
>>> model.predict("new_poses/", fps=30).bouts
"""

from whenwise.behavior import simulate
from whenwise.behavior.checking import check
from whenwise.behavior.demonstration import demo
from whenwise.behavior.evaluation import Evaluation, evaluate
from whenwise.behavior.model import Model, load
from whenwise.behavior.prediction import Prediction, predict
from whenwise.behavior.training import Training, train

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
    "simulate",
    "train",
]
