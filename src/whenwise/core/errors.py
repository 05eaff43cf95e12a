"""The two ways a command goes wrong: unusable input, and one bad file among many."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any, TypeVar

Item = TypeVar("Item")
Outcome = TypeVar("Outcome")


class InputError(ValueError):
    """Input or options that cannot be used, told as a source, a cause and a remedy."""

    def __init__(self, cause: str, remedy: str, source: object = None) -> None:
        self.cause = cause.rstrip(".")
        self.remedy = remedy.rstrip(".")
        self.source = None if source is None else str(source)
        super().__init__(f"{self.source}: {self.reason}" if self.source else self.reason)

    @property
    def reason(self) -> str:
        """The cause and the remedy, without the source."""
        return f"{self.cause}. {self.remedy}."

    def __reduce__(self) -> tuple[Any, ...]:
        # Errors cross from worker processes, and the default would call __init__ with one argument.
        return type(self), (self.cause, self.remedy, self.source)


class Interruption(InputError):
    """A stop that is no fault of the data, so the work done so far is kept for another try."""


@dataclass(frozen=True)
class Failure:
    """One input of a batch that gave no result; a row of `failures.csv`."""

    source: str
    reason: str


def attempt(work: Callable[[Item], Outcome], item: Item, source: object) -> Outcome | Failure:
    """Do one input's work, so that whatever goes wrong with it spares the rest of the batch."""
    try:
        return work(item)
    except InputError as error:
        elsewhere = error.source is not None and error.source != str(source)
        return Failure(str(source), str(error) if elsewhere else error.reason)
    except OSError as error:
        return Failure(str(source), f"The file cannot be read ({error.strerror or error}).")
    except Exception as error:
        # A library's own text may quote the user's rows, so only the kind of error is passed on.
        return Failure(
            str(source),
            f"whenwise could not process this input ({type(error).__name__}). "
            "Check that it is complete and of the kind that its name says.",
        )


def require_some(successes: int, failures: Sequence[Failure]) -> None:
    """Turn a batch in which nothing worked into an error that gives the reasons."""
    if successes or not failures:
        return
    if len({failure.reason for failure in failures}) == 1:
        cause, _, remedy = failures[0].reason.rpartition(". ")
        sources = listing((failure.source for failure in failures), most=2)
        raise InputError(cause or remedy, remedy if cause else "Check the file", sources)
    reasons = "".join(f"\n  {failure.source}: {failure.reason}" for failure in failures[:10])
    raise InputError(f"None of the {len(failures)} inputs could be used", f"The reasons:{reasons}")


def listing(names: Iterable[object], most: int = 8) -> str:
    """Name a few things in a message: "a, b, c and 4 more"."""
    texts = [str(name) for name in names]
    if len(texts) > most:
        return f"{', '.join(texts[:most])} and {len(texts) - most:,} more"
    return " and ".join(filter(None, [", ".join(texts[:-1]), *texts[-1:]]))


def counted(count: int, noun: str, plural: str | None = None) -> str:
    """A count with its noun: "1 night", "1,200 nights"."""
    return f"{count:,} {noun if count == 1 else plural or noun + 's'}"
