"""Turn columns of text into numbers and truth values, as people write them."""

import polars as pl

from whenwise.core.errors import InputError, counted, listing
from whenwise.core.export import unguard
from whenwise.core.options import AS_WRITTEN, DecimalMark, Notation

MISSING = ("", ".", "?", "na", "n/a", "n.a.", "nan", "nat", "null", "<na>", "#n/a", "#null!")
# In a column of words these may be real answers, as "none" is for a treatment.
MISSING_AMONG_NUMBERS = (
    *("-", "--", "–", "—", "none", "missing", "unknown", "nd", "n.d."),
    *("#div/0!", "#value!", "#num!", "#ref!", "#name?"),
)
FEW_VALUES = 10
SAMPLE_CELLS = 200
LONGEST_QUOTED = 12

_NUMBER = (
    r"(?i)^[-+]?(?:(?:\d+|[1-9]\d{{0,2}}(?:{group}\d{{3}})+)(?:{mark}\d*)?|{mark}\d+)"
    r"(?:e[-+]?\d+)?$|^[-+]?inf(?:inity)?$"
)
_PATTERNS: dict[DecimalMark, str] = {
    "point": _NUMBER.format(group="[, '’]", mark=r"\."),
    "comma": _NUMBER.format(group="[. '’]", mark=","),
}
# Leading zeros and more digits than a float holds mark a code, which must stay as it is typed.
_CODE = r"^0\d+$|^\d{16,}$"
# ASCII with a digit and clean ends, like ids and timestamps: no gap is spelt so.
_ALREADY_TIDY = r"^(?:[0-9A-Za-z][ -~]*)?[0-9](?:[ -~]*[0-9A-Za-z])?$"
_NUMBER_WITH_UNIT = r"^[<>≤≥~$€£]?\s*[-+]?\d[\d.,]*\s*[\p{L}%°/²³]*$"


def tidy(column: pl.Series, notation: Notation = AS_WRITTEN) -> pl.Series:
    """Text without stray spaces, with one form of each accent, and null for every gap."""
    if not notation.missing and column.str.contains(_ALREADY_TIDY).all():
        return column
    text = pl.first().str.strip_chars(" \t\n\xa0\x00\ufeff").str.normalize("NFC")
    gaps = [*MISSING, *(word.strip().lower() for word in notation.missing)]
    tidied = pl.when(~text.str.to_lowercase().is_in(gaps)).then(unguard(text))
    return column.to_frame().select(tidied.alias(column.name)).to_series()


def interpret(columns: list[pl.Series], notation: Notation) -> list[pl.Series]:
    """Give each text column the type that all its cells have; any other column stays text.

    A column that reads both ways, like 1,234, follows the decimal mark that the others show. If
    they show none it stays text, and `numbers` or `refuse_mixed` asks once it is really needed.
    """
    plain = [_plain_numbers(column, notation) for column in columns]
    others = {n: tidy(columns[n], notation) for n, found in enumerate(plain) if found is None}
    marks = {n: _possible_marks(text) for n, text in others.items()}
    shown = {found[0] for found in marks.values() if len(found) == 1}
    if shown - {"point"} or notation.decimal == "comma":  # so even 1.234 is in doubt
        others = {n: tidy(column, notation) for n, column in enumerate(columns)}
        marks = {n: _possible_marks(text) for n, text in others.items()}
        shown = {found[0] for found in marks.values() if len(found) == 1}
    elif any(column is not None and column.dtype.is_float() for column in plain):
        shown = {"point"}
    decimal = notation.decimal or (shown.pop() if len(shown) == 1 else None)
    for n, text in others.items():
        settled = marks[n] and not _is_unclear(text, marks[n], decimal)
        plain[n] = _as_numbers(text, marks[n], decimal) if settled else _as_words(text)
    return [column for column in plain if column is not None]


def numbers(column: pl.Series, source: object = None, notation: Notation = AS_WRITTEN) -> pl.Series:
    """The column as Float64 with null for gaps, or an error that names what is no number."""
    if column.dtype.is_numeric() or column.dtype in (pl.Boolean, pl.Null):
        return column.cast(pl.Float64).fill_nan(None)
    if column.dtype != pl.String:
        raise InputError(
            f"Column {column.name!r} holds dates or times, not numbers", "Give numbers", source
        )
    text = tidy(column, notation)
    if marks := _possible_marks(text, codes_too=True):
        if _is_unclear(text, marks, notation.decimal):
            raise _unclear_comma(text, source)
        return _as_numbers(text, marks, notation.decimal).cast(pl.Float64)
    raise _not_numbers(text, "", source)


def refuse_mixed(column: pl.Series, source: object = None, otherwise: str = "") -> None:
    """Stop at a text column that is really numbers, spoilt by cells such as "<5" or "70 kg".

    `otherwise` adds the job's own way out to the message.
    """
    if column.dtype != pl.String:
        return
    if _is_unclear(column, _possible_marks(column), None):
        raise _unclear_comma(column, source)
    text = _number_text(column).drop_nulls()
    numeric = text.filter(_is_number(text))
    measured = text.filter(text.str.contains(_NUMBER_WITH_UNIT))
    mostly_numbers = 2 * len(numeric) >= len(text) or numeric.n_unique() > FEW_VALUES
    many_measures = 2 * len(measured) >= len(text) and measured.n_unique() > 2 * FEW_VALUES
    if len(numeric) < len(text) and (mostly_numbers or many_measures):
        raise _not_numbers(column, otherwise, source)


def _plain_numbers(column: pl.Series, notation: Notation) -> pl.Series | None:
    """The quick way for a clean column; None if its cells need a closer look."""
    for part in (column.head(SAMPLE_CELLS), column):
        floats = part.cast(pl.Float64, strict=False)
        if notation.missing or floats.null_count() > part.null_count():
            return None
    if (floats != floats.floor()).any():
        return floats.fill_nan(None)
    return None if column.str.contains(_CODE).any() else _narrowed(floats, column)


def _narrowed(floats: pl.Series, text: pl.Series) -> pl.Series:
    whole = text.cast(pl.Int64, strict=False)
    return whole if whole.null_count() == floats.null_count() else floats.fill_nan(None)


def _number_text(text: pl.Series) -> pl.Series:
    even = text.str.normalize("NFKC").str.replace("−", "-", literal=True)
    return even.set(even.str.to_lowercase().is_in(MISSING_AMONG_NUMBERS).fill_null(False), None)


def _is_number(text: pl.Series) -> pl.Series:
    return text.str.contains(_PATTERNS["point"]) | text.str.contains(_PATTERNS["comma"])


def _possible_marks(text: pl.Series, codes_too: bool = False) -> list[DecimalMark]:
    """The decimal marks under which every cell is a number."""
    if not _is_number(_number_text(text.head(SAMPLE_CELLS))).all():
        return []
    cells = _number_text(text.unique()).drop_nulls()
    only_words = cells.is_empty() and text.null_count() < len(text)
    if not codes_too and (only_words or cells.str.contains(_CODE).any()):
        return []
    return [mark for mark, pattern in _PATTERNS.items() if cells.str.contains(pattern).all()]


def _is_unclear(text: pl.Series, marks: list[DecimalMark], decimal: DecimalMark | None) -> bool:
    return len(marks) > 1 and decimal is None and text.str.contains(",", literal=True).any()


def _unclear_comma(column: pl.Series, source: object) -> InputError:
    return InputError(
        f"In column {column.name!r} a comma could mark decimals or thousands",
        "Add --decimal comma if 1,234 is a little over one, or --decimal point if it is not",
        source,
    )


def _as_numbers(
    text: pl.Series, marks: list[DecimalMark], decimal: DecimalMark | None
) -> pl.Series:
    cells = _number_text(text)
    if (decimal if decimal in marks else marks[0]) == "comma":
        cells = cells.str.replace_all("[. '’]", "").str.replace(",", ".", literal=True)
    else:
        cells = cells.str.replace_all("[, '’]", "")
    return _narrowed(cells.cast(pl.Float64, strict=False), cells)


def _as_words(text: pl.Series) -> pl.Series:
    lowered = text.str.to_lowercase()
    return lowered == "true" if lowered.is_in(["true", "false"]).all() else text


def _not_numbers(column: pl.Series, otherwise: str, source: object) -> InputError:
    odd = column.filter(~_is_number(_number_text(column)).fill_null(True))
    if odd.is_empty():
        return InputError(
            f"Column {column.name!r} mixes decimal points and decimal commas", "Use one", source
        )
    # Only short cells are quoted: a long one may be a note about a patient.
    short = odd.filter(odd.str.len_chars() <= LONGEST_QUOTED).unique(maintain_order=True)
    examples = f", such as {listing(map(repr, short.head(2)))}" if len(short) else ""
    return InputError(
        f"Column {column.name!r} should hold numbers but has text in "
        f"{counted(len(odd), 'cell')}{examples}",
        "Correct those cells, or name their text with --missing to read them as gaps"
        + (f", or {otherwise}" if otherwise else ""),
        source,
    )
