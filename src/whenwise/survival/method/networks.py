"""Networks as fitted in one fold, and the inputs that they take."""

from dataclasses import asdict, dataclass
from typing import Any, Self

import numpy as np
from safetensors.numpy import load

from whenwise.survival.cohort import Floats, Integers
from whenwise.survival.method.encode import Encoder, Matrix
from whenwise.survival.method.forward import FORWARD
from whenwise.survival.method.hazard import Horizon

BLOCK_ROWS = 1024
RAMP_WIDTH = 0.8
RAMPS = RAMP_WIDTH * np.arange(-2.5, 3)  # their centres, on the normal scale
# Outputs of a network with heads. The log hazard ratio of an interval is LEVEL plus its own.
A, B, LEVEL, INTERVALS = range(4)
INTERVAL_SCALE = 0.5  # so that hazards start near proportional


def network_inputs(encoder: Encoder, matrix: Matrix) -> tuple[Matrix, Integers, list[int]]:
    """Return normal scores of the numbers, codes that count on across columns, and their sizes.

    A number that takes few values is also a category. Any other is also cut into ramps, which
    let the first layer bend it, and its gaps are a category.
    """
    numbers, codes, sizes = [np.empty((len(matrix), 0))], [np.zeros(len(matrix), np.int64)], [1]
    for column, cells in zip(encoder.columns, matrix.T, strict=True):
        if not column.for_networks:
            continue
        if column.levels is None:
            score = column.normal_score(cells)
            numbers.append(score)
            if not column.values:
                numbers.append(np.clip((score[:, None] - RAMPS) / RAMP_WIDTH, -0.5, 0.5))
        if column.levels is not None or len(column.values) > 2:
            codes.append(column.codes(cells) + sum(sizes))
            sizes.append(column.n_codes)
        elif column.has_gaps:
            codes.append(np.isnan(cells) + sum(sizes))
            sizes.append(2)
    return np.column_stack(numbers).astype(np.float32), np.column_stack(codes), sizes


def log_ratios(outputs: Any) -> Any:
    """Return each interval's log hazard ratio from a network's outputs, as array or tensor."""
    return outputs[..., LEVEL:INTERVALS] + INTERVAL_SCALE * outputs[..., INTERVALS:]


@dataclass(frozen=True)
class Networks:
    """The mean of some networks of one shape.

    Attributes:
        weights: Each network as safetensors.
        horizon: The intervals of a network with heads; None for one that ranks pairs.
    """

    learner: str
    horizon: Horizon | None
    weights: tuple[bytes, ...]

    def predict(self, encoder: Encoder, matrix: Matrix) -> Floats:
        """Return the risk as one column, followed by A and B if there are heads for them."""
        forward = FORWARD[self.learner]
        networks = [
            {name: array.astype(np.float64) for name, array in load(data).items()}
            for data in self.weights
        ]
        blocks = []
        for start in range(0, len(matrix), BLOCK_ROWS):
            numbers, codes, _ = network_inputs(encoder, matrix[start : start + BLOCK_ROWS])
            blocks.append(np.mean([forward(one, numbers, codes) for one in networks], axis=0))
        outputs = np.vstack(blocks)
        if self.horizon is None:
            return outputs[:, :1]
        return np.column_stack(
            [self.horizon.risk(log_ratios(outputs)), outputs[:, A], outputs[:, B]]
        )

    def to_files(self) -> tuple[dict[str, Any], dict[str, bytes]]:
        """Return plain values, and a file for each network."""
        content = asdict(self)
        weights = enumerate(content.pop("weights"), start=1)
        return content, {f"bag-{number:02}.safetensors": data for number, data in weights}

    @classmethod
    def from_files(cls, content: dict[str, Any], files: dict[str, bytes]) -> Self:
        """Rebuild the model from `to_files`."""
        horizon = content["horizon"] and Horizon(**content["horizon"])
        weights = tuple(files[name] for name in sorted(files))
        return cls(content["learner"], horizon, weights)
