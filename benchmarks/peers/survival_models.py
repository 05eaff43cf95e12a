"""The usual survival models, each trained on one table and asked about another.

Usage: survival_models.py MODEL FOLDER...; each folder holds train.parquet, test.parquet and
times.npy, and gets MODEL.npz. `cox` and `forest` need scikit-survival, and `xgboost` XGBoost.
"""

import sys
import time
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.model_selection import KFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler


def encode(train, test):
    numbers = make_pipeline(SimpleImputer(strategy="median", add_indicator=True), StandardScaler())
    encoder = make_column_transformer(
        (numbers, make_column_selector(dtype_include="number")),
        remainder=OneHotEncoder(handle_unknown="ignore", sparse_output=False),
    )
    return encoder.fit_transform(train), encoder.transform(test)


def scikit_survival(model, train, follow_up, event, test, times):
    from sksurv.util import Surv

    started = time.perf_counter()
    model.fit(train, Surv.from_arrays(event, follow_up))
    seconds = time.perf_counter() - started
    curves = model.predict_survival_function(test, return_array=True)
    at = np.searchsorted(model.unique_times_, times, side="right") - 1
    return model.predict(test), curves[:, at], seconds


def cox(*data):
    from sksurv.linear_model import CoxPHSurvivalAnalysis

    return scikit_survival(CoxPHSurvivalAnalysis(alpha=10), *data)


def forest(train, follow_up, *rest):
    from sksurv.ensemble import RandomSurvivalForest

    if len(np.unique(follow_up)) > 2000:
        # Every node holds a curve over all distinct times, which would take several gigabytes.
        grid = np.quantile(follow_up, np.linspace(0, 1, 301))
        follow_up = grid[np.searchsorted(grid, follow_up)]
    model = RandomSurvivalForest(100, min_samples_leaf=15, n_jobs=-1, random_state=0)
    return scikit_survival(model, train, follow_up, *rest)


def xgboost(train, follow_up, event, test, times):
    """XGBoost's Cox loss: the mean of three fits, each stopped early on another fifth."""
    from xgboost import XGBRegressor

    settings = {"learning_rate": 0.05, "max_depth": 3, "subsample": 0.8, "colsample_bytree": 0.6}
    label = np.where(event, 1, -1) * np.maximum(follow_up, 1e-6)
    started = time.perf_counter()
    models = [
        XGBRegressor(
            objective="survival:cox",
            n_estimators=1000,
            early_stopping_rounds=50,
            n_jobs=1,
            **settings,
        ).fit(train[fit], label[fit], eval_set=[(train[held], label[held])], verbose=False)
        for fit, held in list(KFold(5, shuffle=True, random_state=0).split(train))[:3]
    ]
    seconds = time.perf_counter() - started
    known, risk = (
        np.mean([model.predict(rows, output_margin=True) for model in models], axis=0)
        for rows in (train, test)
    )
    distinct, slot = np.unique(follow_up, return_inverse=True)
    at_risk = np.cumsum(np.bincount(slot, np.exp(known))[::-1])[::-1]
    breslow = np.cumsum(np.bincount(slot, event) / at_risk)
    baseline = breslow[np.searchsorted(distinct, times, side="right") - 1]
    return risk, np.exp(-np.exp(risk)[:, None] * baseline), seconds


def main(name, *folders):
    model = {"cox": cox, "forest": forest, "xgboost": xgboost}[name]
    for folder in map(Path, folders):
        train, test = (pd.read_parquet(folder / f"{part}.parquet") for part in ("train", "test"))
        follow_up, event = train.pop("time").to_numpy(float), train.pop("event").to_numpy() == 1
        known, new = encode(train, test[train.columns])
        risk, survival, seconds = model(known, follow_up, event, new, np.load(folder / "times.npy"))
        np.savez(folder / f"{name}.npz", risk=risk, survival=survival, seconds=seconds)


if __name__ == "__main__":
    main(*sys.argv[1:])
