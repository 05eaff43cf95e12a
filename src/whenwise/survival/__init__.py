"""Risks and survival curves from a table of patients.

>>> model = survival.train(table, time="months", event="died").model
>>> model.predict(new_patients, at=[12, 24])
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from whenwise.survival.checking import check
    from whenwise.survival.demonstration import demo
    from whenwise.survival.estimator import SurvivalEnsemble
    from whenwise.survival.evaluation import Evaluation, evaluate
    from whenwise.survival.explanation import explain
    from whenwise.survival.metrics import concordance
    from whenwise.survival.model import Model, load
    from whenwise.survival.prediction import Prediction, predict
    from whenwise.survival.training import Training, train

__all__ = [
    "Evaluation",
    "Model",
    "Prediction",
    "SurvivalEnsemble",
    "Training",
    "check",
    "concordance",
    "demo",
    "evaluate",
    "explain",
    "load",
    "predict",
    "train",
]

# Each name loads its module on first use: predicting needs neither numba nor scikit-learn.
_MODULES = {
    "checking": ("check",),
    "demonstration": ("demo",),
    "estimator": ("SurvivalEnsemble",),
    "evaluation": ("Evaluation", "evaluate"),
    "explanation": ("explain",),
    "metrics": ("concordance",),
    "model": ("Model", "load"),
    "prediction": ("Prediction", "predict"),
    "training": ("Training", "train"),
}


def __getattr__(name: str) -> Any:
    for module, names in _MODULES.items():
        if name in names:
            return getattr(import_module(f"{__name__}.{module}"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
