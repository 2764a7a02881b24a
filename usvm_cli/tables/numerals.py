"""What the text of a cell says as a number, and what it leaves open.

"1,25" and "1.234,5" can be read in only one way, and show the file's decimal mark. "1,250" is
ambiguous: it is read here as 1.25, and numbers.py decides whether it means 1250.
"""

from collections.abc import Sequence
from contextlib import suppress
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from usvm_cli.arrays import Floats, Ints, Mask
from usvm_cli.tables import cells

# A mark is coded as its ASCII byte, and 0 is no mark.
POINT, COMMA = b".,"

# Matches a number with either decimal mark, such as "12", "-1.5", ",5" or "2,5e-3".
PLAIN = r"^[+-]?(\d+[.,]?\d*|[.,]\d+)([eE][+-]?\d+)?$"

# Matches the sign or the code of a common currency.
CURRENCY = (
    r"(?:[A-Z]{0,2}\$|[€£¥₹₩₽₺₪]|kr\.?|Rs\.?"
    r"|USD|EUR|GBP|CHF|JPY|CNY|CAD|AUD|NZD|INR|SEK|NOK|DKK|PLN|CZK|BRL|MXN|ZAR)"
)

# Matches a unit that follows a number, such as "kg", "mg/l", "°C" or "m2".
UNIT = r"[A-Za-zµμ°][A-Za-zµμ°/²³23]{0,7}"

# Matches a number with all that may dress it, as in "-$1,200.50", "$(300)", "12 %" or "1 250 kg".
_DRESSED = (
    rf"^(?P<opening>\(?)(?P<sign>[+\x{{2212}}-]?)(?P<prefix>{CURRENCY}?) *(?P<late_sign>[(-]?)"
    r"(?P<digits>[\d.,]|[\d.,][\d.,'\x{2019} ]*[\d.,])(?P<exponent>(?:[eE][+-]?\d+)?)"
    rf" ?(?P<suffix>%|{CURRENCY}|{UNIT}|)(?P<closing>\)?)$"
)

# For each decimal mark, a pattern for the digits that are grouped as it allows, and one for the
# separators between the groups. India's groups, as in "1,20,000", have two digits.
_GROUPED = {
    POINT: (r"^[1-9]\d{0,2}([,'\x{2019} ]\d{2,3})*[,'\x{2019} ]\d{3}(\.\d*)?$", r"[,'\x{2019} ]"),
    COMMA: (r"^[1-9]\d{0,2}([.'\x{2019} ]\d{3})+(,\d*)?$", r"[.'\x{2019} ]"),
}

# A cast that fails is slow, so it is first tried on so many evenly spaced cells.
_TRIAL_CELLS = 200

_ZERO, _NINE = b"09"


class Numerals(NamedTuple):
    """What each of some cells says. Every field but `units` has an entry for each cell."""

    values: Floats  # NaN if the cell is missing or is no number
    is_bad: Mask  # whether it is neither a number nor a missing value
    shown_mark: Ints  # the decimal mark that it proves, if any
    open_mark: Ints  # its mark, if that may as well separate thousands
    unit_indices: Ints  # into `units`
    has_leading_zero: Mask  # as "007" has
    units: list[str]  # the first is "", for no unit

    def split(self, count: int) -> list[Numerals]:
        """Cut the cells into that many columns of equal length."""
        matrices = [field.reshape(count, -1) for field in self[:-1]]
        return [Numerals(*fields, self.units) for fields in zip(*matrices, strict=True)]  # type: ignore[call-arg]


def parse(arrays: Sequence[pa.Array]) -> Numerals:
    """Read the text of some columns, end to end."""
    text = cells.stacked(arrays)
    last_bytes = cells.bytes_at(text, -1)
    numerals, is_plain = _parse_plain(text, (last_bytes >= _ZERO) & (last_bytes <= _NINE))
    others = np.flatnonzero(~is_plain & (last_bytes > 0))
    if len(others):
        words, word_of_cell = cells.distinct(text.take(others))
        dressed = _parse_dressed(words)
        for field, of_word in zip(numerals[:-1], dressed[:-1], strict=True):
            field[others] = of_word[word_of_cell]
        numerals.units[:] = dressed.units
    return numerals


def _parse_plain(text: pa.Array, may_be_plain: Mask) -> tuple[Numerals, Mask]:
    """Read those of the marked cells that match `PLAIN`. Also return which cells did."""
    has_comma = np.zeros(len(text), bool)
    values = _try_cast(text, may_be_plain)
    is_plain = may_be_plain
    if values is None:
        has_comma = cells.as_mask(pc.match_substring(text, ","))
        with_points = pc.replace_substring(text, ",", ".") if has_comma.any() else text
        values = _try_cast(with_points, may_be_plain)
        if values is None:
            is_plain = cells.matches(text, PLAIN)
            values = _try_cast(with_points, is_plain)
            assert values is not None

    has_point = cells.as_mask(pc.match_substring(text, "."))
    marks = (np.uint8(POINT) * has_point + np.uint8(COMMA) * has_comma) * is_plain
    sizes = np.abs(values)
    # An exponent, as in 1.5e1, may also put the mark four bytes from the end.
    is_open = (cells.bytes_at(text, -4) == marks) & (sizes >= 1) & (sizes < 1000)
    is_open &= cells.bytes_at(text, -2) <= _NINE
    has_leading_zero = is_plain & (marks == 0) & (cells.bytes_at(text, 0) == _ZERO)
    has_leading_zero &= cells.bytes_at(text, 1) > 0
    numerals = Numerals(
        values=values,
        is_bad=np.zeros(len(text), bool),
        shown_mark=marks * ~is_open,
        open_mark=marks * is_open,
        unit_indices=np.zeros(len(text), np.int32),
        has_leading_zero=has_leading_zero,
        units=[""],
    )
    return numerals, is_plain


def _try_cast(text: pa.Array, is_wanted: Mask) -> Floats | None:
    """Return the wanted cells as floats, with NaN for the others, or None if Arrow cannot."""
    wanted = text if is_wanted.all() else text.filter(pa.array(is_wanted))
    with suppress(pa.ArrowInvalid):
        wanted.take(np.arange(0, len(wanted), 1 + len(wanted) // _TRIAL_CELLS)).cast(pa.float64())
        values = np.full(len(text), np.nan)
        values[is_wanted] = wanted.cast(pa.float64()).to_numpy()
        return values
    return None


def _parse_dressed(words: pa.Array) -> Numerals:
    """Read cells that have a unit, groups of digits or brackets, or that are no numbers at all."""
    is_missing = cells.are_missing_numbers(words)
    if is_missing.all():
        return _parse_plain(words, ~is_missing)[0]
    # This also turns full-width digits and no-break spaces into plain ones.
    words = pc.utf8_normalize(words, "NFKC")
    # Excel's accounting format writes 0 as a dash beside the currency.
    words = pc.replace_substring_regex(words, rf"^(?:({CURRENCY}) *-|- *({CURRENCY}))$", r"\1\2 0")
    is_match, parts = cells.extract(words, _DRESSED)
    is_bracketed = cells.as_mask(
        pc.or_(*(pc.equal(parts[name], "(") for name in ("opening", "late_sign")))
    )
    is_match &= is_bracketed == cells.as_mask(pc.equal(parts["closing"], ")"))

    written = digits = parts["digits"]
    is_ungrouped = cells.matches(written, PLAIN)
    mark_of_groups = np.zeros(len(words), np.uint8)
    for mark, (pattern, separators) in _GROUPED.items():
        is_grouped = ~is_ungrouped & (mark_of_groups == 0) & cells.matches(written, pattern)
        digits = pc.if_else(is_grouped, pc.replace_substring_regex(written, separators, ""), digits)
        mark_of_groups[is_grouped] = mark
    is_number = is_match & (is_ungrouped | (mark_of_groups > 0))
    bare = pc.binary_join_element_wise(digits, parts["exponent"], "")
    numerals, _ = _parse_plain(bare, is_number)

    signs = pc.binary_join_element_wise(parts["sign"], parts["late_sign"], "")
    numerals.values[is_bracketed | cells.matches(signs, r"[\x{2212}-]")] *= -1
    numerals.open_mark[~is_ungrouped] = 0
    shows_mark = (mark_of_groups > 0) & cells.matches(written, "[.,]")
    numerals.shown_mark[shows_mark] = mark_of_groups[shows_mark]
    unit_of_word = pc.binary_join_element_wise(parts["prefix"], parts["suffix"], "")
    units, unit_indices = cells.distinct(pa.concat_arrays([pa.array([""]), unit_of_word]))
    return numerals._replace(
        is_bad=~is_number & ~is_missing,
        unit_indices=unit_indices[1:] * is_number,
        has_leading_zero=np.zeros(len(words), bool),
        units=units.to_pylist(),
    )
