"""What each part of the survival ensemble adds, from the out-of-fold scores of one training.

No member is fitted again: the blend is chosen anew, without each fold in turn, from a growing
set of the members.
"""

from collections.abc import Callable, Iterator

from whenwise.core.options import NO_DEADLINE
from whenwise.core.run import Run
from whenwise.survival import Training
from whenwise.survival.cohort import Floats
from whenwise.survival.method.fitting import blend_out_of_fold
from whenwise.survival.method.member import Output

NETWORKS = ("mlp", "tabm", "odst")


def _is_network(output: Output) -> bool:
    return output.name.startswith(NETWORKS)


PARTS: dict[str, Callable[[Output], bool]] = {
    "linear Cox": lambda output: output.name == "cox",
    "+ splines": lambda output: output.name == "cox-splines",
    "+ boosted hazards and Cox loss": lambda output: output.name.endswith(("hazard", "-cox")),
    "+ Nelson-Aalen targets": lambda output: output.pool == "direct" and not _is_network(output),
    "+ networks": lambda output: output.pool == "direct",
    "+ A/B from trees": lambda output: not _is_network(output),
    "+ A/B from networks": lambda output: True,
}


def growing_blends(training: Training) -> Iterator[tuple[str, Floats]]:
    """Yield each part's name, and the out-of-fold risk of the blend up to that part."""
    fitted, cohort, seed = training.fitted, training.study.cohort, training.model.seed
    rules = []
    for name, rule in PARTS.items():
        rules.append(rule)
        outputs = [output for output in fitted.outputs if any(takes(output) for takes in rules)]
        if len(outputs) == len(fitted.outputs):
            yield name, fitted.risk
        else:
            arguments = (outputs, fitted.scores, cohort, fitted.fold, seed, NO_DEADLINE, Run())
            yield name, blend_out_of_fold(*arguments)[-1].risk
