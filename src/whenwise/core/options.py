"""Options that every job takes. Nothing heavy is imported here, so `--help` stays quick."""

import math
import time
from dataclasses import dataclass
from typing import Literal, get_args

from whenwise.core.errors import InputError, listing

Preset = Literal["fast", "default", "best"]
Device = Literal["auto", "cpu", "cuda"]
DateOrder = Literal["dmy", "mdy", "ymd"]
DecimalMark = Literal["point", "comma"]

MOST_FOLDS = 100
MOST_SEED = 2**31 - 2**20  # libraries take 32-bit seeds, and members count up from this one


@dataclass(frozen=True)
class Notation:
    """How a table writes dates, decimals and gaps, for files that do not show it themselves.

    Attributes:
        date_order: whether 03/04/2024 is the 3rd of April ("dmy") or March the 4th ("mdy").
        decimal: whether 1,234 is over a thousand ("point") or a little over one ("comma").
        missing: further cell texts that mean "no value", such as "<5" or "-99".
    """

    date_order: DateOrder | None = None
    decimal: DecimalMark | None = None
    missing: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        if self.date_order is not None:
            check_choice("--date-order", self.date_order, DateOrder)
        if self.decimal is not None:
            check_choice("--decimal", self.decimal, DecimalMark)
        texts = [self.missing] if isinstance(self.missing, str) else self.missing
        object.__setattr__(self, "missing", tuple(str(text) for text in texts))


AS_WRITTEN = Notation()


@dataclass(frozen=True)
class Deadline:
    """When work must be over, on the wall clock, which worker processes share."""

    seconds: float = math.inf
    ends: float = math.inf

    @classmethod
    def after(cls, seconds: float | None) -> "Deadline":
        """A deadline `seconds` from now; None never passes."""
        return cls() if seconds is None else cls(seconds, time.time() + seconds)

    @property
    def limited(self) -> bool:
        """Whether there is a limit at all."""
        return math.isfinite(self.ends)

    @property
    def remaining(self) -> float:
        """Seconds left; infinite without a limit."""
        return max(0.0, self.ends - time.time())

    @property
    def passed(self) -> bool:
        """Whether the time is up."""
        return time.time() >= self.ends

    def share(self, fraction: float) -> "Deadline":
        """An earlier deadline that gives one stage its `fraction` of the time left."""
        if not self.limited:
            return self
        return Deadline(self.seconds, time.time() + fraction * self.remaining)


NO_DEADLINE = Deadline()


def check_choice(option: str, value: object, choices: object) -> None:
    """Refuse a value that is not one of the `Literal` type `choices`."""
    if value not in get_args(choices):
        raise InputError(
            f"{option} does not take {value!r}", f"The choices are {listing(get_args(choices))}"
        )


def check_training_options(
    preset: str, time_limit: float | None, folds: int | None, seed: int
) -> None:
    """Refuse impossible training options before any work starts."""
    check_choice("--preset", preset, Preset)
    if time_limit is not None and not time_limit > 0:
        raise InputError(f"--time-limit is {time_limit:g}", "Give a positive number of seconds")
    if folds is not None and not 2 <= folds <= MOST_FOLDS:
        raise InputError(f"--folds is {folds}", f"Give a number from 2 to {MOST_FOLDS}")
    if not 0 <= seed <= MOST_SEED:
        raise InputError(f"--seed is {seed}", f"Give a number from 0 to {MOST_SEED:,}")
