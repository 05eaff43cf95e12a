"""The ensemble as a scikit-learn estimator, with scikit-survival's target and method names."""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np
import polars as pl
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_is_fitted, validate_data

from whenwise.core.errors import InputError
from whenwise.core.options import Preset
from whenwise.survival.cohort import Floats
from whenwise.survival.method.recipes import Recipe
from whenwise.survival.metrics import concordance
from whenwise.survival.model import Model
from whenwise.survival.reading.study import Names
from whenwise.survival.training import train

_TIME, _EVENT = "y (time)", "y (event)"


class SurvivalEnsemble(BaseEstimator):
    """`survival.train` for `Pipeline`, `clone` and `cross_val_score`.

    `X` is a pandas or polars table, with categories and gaps if you like, or an array. `y` is a
    structured array with a Boolean field for the event and a numeric one for the time, as
    scikit-survival's `Surv` makes it. The parameters are those of `train`, and so are the checks
    on the columns. After `fit`, `model_` is the model, which can be saved.
    """

    def __init__(
        self,
        preset: Preset = "default",
        *,
        folds: int | None = None,
        time_limit: float | None = None,
        recipe: Recipe | None = None,
        ignore: Names = (),
        keep: Names = (),
        category: Names = (),
        random_state: int | None = 0,
        n_jobs: int | None = None,
    ) -> None:
        self.preset = preset
        self.folds = folds
        self.time_limit = time_limit
        self.recipe = recipe
        self.ignore = ignore
        self.keep = keep
        self.category = category
        self.random_state = random_state
        self.n_jobs = n_jobs

    def fit(self, X: Any, y: ArrayLike) -> Self:
        """Train on the patients `X` and their outcomes `y`."""
        from joblib import effective_n_jobs

        time, event = _outcomes(y)
        if len(time) != np.shape(X)[0]:
            raise InputError("X and y differ in length", "Give one outcome for each row")
        validate_data(self, X, skip_check_array=True)
        self.model_: Model = train(
            _as_table(X, {_TIME: time, _EVENT: event}),
            time=_TIME,
            event=_EVENT,
            ignore=self.ignore,
            keep=self.keep,
            category=self.category,
            recipe=self.recipe,
            preset=self.preset,
            time_limit=self.time_limit,
            folds=self.folds,
            seed=self.random_state or 0,
            jobs=effective_n_jobs(self.n_jobs),
        ).model
        self.unique_times_ = self.model_.ensemble.grid
        return self

    def predict(self, X: Any) -> Floats:
        """Each patient's risk; higher means an earlier event."""
        check_is_fitted(self)
        if not hasattr(X, "columns"):
            validate_data(self, X, reset=False, skip_check_array=True)
        return self.model_.risk(_as_table(X, {}, getattr(self, "feature_names_in_", ())))

    def predict_survival_function(self, X: Any, times: ArrayLike | None = None) -> Floats:
        """The chance of being free of the event, as patients by `times` or by `unique_times_`."""
        risk = self.predict(X)
        return self.model_.ensemble.survival(risk, self.unique_times_ if times is None else times)

    def score(self, X: Any, y: ArrayLike) -> float:
        """Harrell's concordance."""
        return concordance(*_outcomes(y), self.predict(X))

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = True
        tags.input_tags.allow_nan = tags.input_tags.string = tags.input_tags.categorical = True
        return tags


def _outcomes(y: ArrayLike) -> tuple[np.ndarray, np.ndarray]:
    target = np.asarray(y)
    fields = sorted(
        (target[name] for name in target.dtype.names or ()), key=lambda f: f.dtype == bool
    )
    if [field.dtype == bool for field in fields] != [False, True]:
        raise InputError(
            "y must be a structured array with a Boolean event field and a numeric time field",
            'Make it with numpy.rec.fromarrays([event == 1, time], names="event,time")',
        )
    return np.ascontiguousarray(fields[0]), np.ascontiguousarray(fields[1])


def _as_table(X: Any, more: dict[str, np.ndarray], names: Sequence[str] = ()) -> Any:
    """`X` as a table with `more` columns. An array's columns are `names`, or x0, x1 and so on."""
    if hasattr(X, "assign"):
        return X.reset_index(drop=True).assign(**more)
    if not isinstance(X, pl.DataFrame):
        array = X.toarray() if hasattr(X, "toarray") else np.asarray(X)
        if array.ndim != 2:
            raise InputError(f"X has the shape {array.shape}", "Give patients by features")
        columns = (array.astype(str) if array.dtype == object else array).T
        names = list(names) or [f"x{number}" for number in range(len(columns))]
        X = pl.DataFrame(dict(zip(names, columns, strict=True)))
    return X.with_columns(pl.Series(name, values) for name, values in more.items())
