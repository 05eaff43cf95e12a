"""The networks of `architectures`, run from their saved weights with NumPy alone.

Loading PyTorch would take a third of the time of a small prediction. Each function here maps
numbers and codes to rows by outputs, in double precision, so that a row's score does not depend
on the rows beside it.
"""

from collections.abc import Callable, Mapping

import numpy as np

from whenwise.survival.cohort import Floats, Integers
from whenwise.survival.method.blend import expit
from whenwise.survival.method.encode import Matrix

Weights = Mapping[str, Floats]

BATCH_NORM_EPSILON = 1e-5  # PyTorch's default


def perceptron(weights: Weights, numbers: Matrix, codes: Integers) -> Floats:
    """Run `architectures.Perceptron`, whose linear layers are every third."""
    values = _first_layer(weights, "layers.0", numbers, codes)
    for layer in range(1, len(weights) // 2):
        values = _linear(weights, f"layers.{3 * layer}", _silu(values))
    return values


def tabm(weights: Weights, numbers: Matrix, codes: Integers) -> Floats:
    """Run `architectures.TabM`, and average its members."""
    values = _first_layer(weights, "shared", numbers, codes)[None]
    for block in range(sum(name.endswith(".r") for name in weights)):
        before, shared, after, bias = (
            weights[f"backbone.blocks.{block}.0.{part}"] for part in ("r", "weight", "s", "bias")
        )
        values = _silu(values @ (before[:, :, None] * shared.T * after[:, None]) + bias[:, None])
    outputs: Floats = np.mean(values @ weights["head.weight"] + weights["head.bias"][:, None], 0)
    return outputs


def tree_network(weights: Weights, numbers: Matrix, codes: Integers) -> Floats:
    """Run `architectures.TreeNetwork`."""
    embedded = weights["embedding.weight"][codes].reshape(len(codes), -1)
    inputs = np.hstack([numbers, _silu(_linear(weights, "projection.0", embedded))])
    choice, threshold, log_softness, leaves = (
        weights[f"layers.1.{part}"] for part in ("choice", "threshold", "log_softness", "leaves")
    )
    right = np.clip(
        0.5 + 0.5 * (_sparsemax(choice) @ inputs.T - threshold) / np.exp(log_softness), 0, 1
    )
    levels = right.reshape(-1, len(leaves), 1, len(inputs))
    upper, lower = (_path_chances(half) for half in np.split(levels, [len(levels) // 2]))
    trees = (upper * (leaves.reshape(len(leaves), upper.shape[1], -1) @ lower)).sum(axis=1).T
    mean, variance, scale, shift = (
        weights[f"layers.2.{part}"] for part in ("running_mean", "running_var", "weight", "bias")
    )
    normed = (trees - mean) / np.sqrt(variance + BATCH_NORM_EPSILON) * scale + shift
    return _linear(weights, "layers.4", normed)


FORWARD: dict[str, Callable[[Weights, Matrix, Integers], Floats]] = {
    "mlp": perceptron,
    "tabm": tabm,
    "odst": tree_network,
}


def _first_layer(weights: Weights, name: str, numbers: Matrix, codes: Integers) -> Floats:
    inputs = np.zeros((len(numbers), weights[f"{name}.weight"].shape[1]))
    inputs[:, : numbers.shape[1]] = numbers
    np.put_along_axis(inputs, codes + numbers.shape[1], 1.0, axis=1)
    return _linear(weights, name, inputs)


def _linear(weights: Weights, name: str, inputs: Floats) -> Floats:
    return inputs @ weights[f"{name}.weight"].T + weights[f"{name}.bias"]


def _silu(values: Floats) -> Floats:
    return values * expit(values)


def _sparsemax(logits: Floats) -> Floats:
    sums = np.cumsum(-np.sort(-logits), axis=1)
    threshold = ((sums - 1) / np.arange(1, logits.shape[1] + 1)).max(axis=1, keepdims=True)
    return np.maximum(logits - threshold, 0)


def _path_chances(levels: Floats) -> Floats:
    chances = np.ones_like(levels[0])
    for right in levels:
        chances = np.concatenate([chances * (1 - right), chances * right], axis=1)
    return chances
