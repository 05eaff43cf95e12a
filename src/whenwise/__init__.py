"""whenwise finds when things happen in biomedical data.

The three jobs are `whenwise.sleep`, `whenwise.behavior` and `whenwise.survival`. Each has
`check`, `train`, `predict`, `evaluate` and `load`.
"""

from importlib import import_module
from types import ModuleType

from whenwise.core.errors import InputError
from whenwise.core.options import Notation

__version__ = "0.1.0"
__all__ = ["JOBS", "InputError", "Notation"]

JOBS = ("sleep", "behavior", "survival")


def __getattr__(name: str) -> ModuleType:
    # A job loads on first use, so `import whenwise` stays instant.
    if name in JOBS:
        return import_module(f"whenwise.{name}")
    raise AttributeError(f"module 'whenwise' has no attribute {name!r}")
