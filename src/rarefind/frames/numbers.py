"""Numbers as people write them: 1.234,5 and $1,234.50 and (12) and 3 kg and 12.50 Dr, and lists of numbers."""

from typing import Literal

import polars as pl

from rarefind.frames.formats import DECIMAL_MARKS, NO_UNIT, UNKNOWN, AmbiguousCell, Format, Typed
from rarefind.frames.gaps import without

EITHER_MARK = r"^[-+]?[1-9][0-9]{0,2}\.[0-9]{3}$"  # 1.234
CODE = r"^(?:0[0-9]+|[0-9]{19,})$"  # digits that a number would lose
EXACT_INTEGERS = 2**53  # a float64 holds every whole number below this

_CURRENCY = r"(?:[A-Z]{0,3}\p{Sc}|USD|EUR|GBP|CHF|JPY|CNY|CAD|AUD|INR|BRL|SEK|NOK|DKK|PLN|kr\.?|Rs\.?|Fr\.)"
_NUMBER = (
    rf"^(?<sign>[-+(]?) ?(?<before>{_CURRENCY}?) ?(?<inner>[-+(]?) ?"
    r"(?<digits>[0-9](?:[0-9.,'’ ]*[0-9])?\.?|[.,][0-9]+)(?<exponent>(?:[eE][-+]?[0-9]+)?)(?<minus>-?)"
    r"(?<space> ?)(?<after>(?:[\p{L}\p{Sc}%‰°][\p{L}\p{Sc}/.]{0,11}[23]?)?)(?<close>\)?)$"
)
_FILE_NAME = r"[0-9]\.\p{L}[\p{L}.]+[0-9]?$"  # 17.png has no unit, though 17.e3 is a number
NUMBER_START = rf"^(?i:cr|dr|db)?\W*{_CURRENCY}?\W*\d"
# Groups of two digits are Indian lakhs and crores.
_WITH_POINT = r"^(?:[0-9]*|[1-9][0-9]{0,2}(?:(?:,[0-9]{2})*,[0-9]{3}|(?:[,'’ ][0-9]{3})+))(?:\.[0-9]*)?$"
_WITH_COMMA = r"^(?:[0-9]*|[1-9][0-9]{0,2}(?:[.'’ ][0-9]{3})+)(?:,[0-9]+)?$"

# Credit or debit. A single letter may be a unit or part of a code, so only a capital after cents counts.
_SIDE_LAST = r"(?i)^(?<amount>.*[0-9)\p{Sc}]|.*[0-9] ?[a-z]{3} ) ?\(?(?<side>cr|dr|db|credit|debit)\.?\)?$"
_SIDE_FIRST = r"(?i)^(?<side>cr|dr|db)\.? (?<amount>.*[.,][0-9]{2})$"
_SIDE_LETTER = r"^(?<amount>.*[.,][0-9]{2}) ?(?<side>[CDHS])$"
_ANY_SIDE = r"(?i:cr|d[rbe])|[.,][0-9]{2} ?[CDHS]$"
_SIDE_SYNONYMS = {"credit": "cr", "debit": "dr", "db": "dr"}
_LETTER_SIDES = ("c/d", "h/s")  # the second is German: Haben and Soll


def read_numbers(text: pl.Series, hint: Format) -> Typed:
    """The numbers in stripped text, with null for any other cell.

    A cell such as 1,234 follows the decimal mark that its column shows, or else the hint's. A learned mark is never
    overruled. Where this leaves two readings, the cell is an `AmbiguousCell`.
    """
    return _read_plain(text, hint) or _read_written(text, hint, mark_from="column")


def plausible_numbers(text: pl.Series, hint: Format = UNKNOWN) -> pl.Series:
    """Like `read_numbers`, but an ambiguous cell gets one of its readings. It tells which cells are numbers."""
    return (_read_plain(text, hint) or _read_written(text, hint, mark_from="hint")).values


def read_each_number(text: pl.Series, hint: Format) -> Typed:
    """Like `read_numbers`, but no cell has a say on another.

    A cell is left unread if it has another decimal mark than the hint's or, without one, if it has two readings.
    """
    hint = hint._replace(unit=hint.unit or NO_UNIT)
    if hint.decimal == "." and (typed := _read_plain(text, hint)):
        return typed
    return _read_written(text, hint, mark_from="hint alone")


def shows_point(text: pl.Series) -> pl.Series:
    """For plain numbers, whether the point can only be a decimal mark."""
    return text.str.contains(".", literal=True) & ~text.str.contains(EITHER_MARK)


def _read_plain(text: pl.Series, hint: Format) -> Typed | None:
    """The quick way, for cells that are all written as a program writes them."""
    values = text.cast(pl.Float64, strict=False)
    if values.null_count() > text.null_count():
        return None
    decimal = hint.decimal
    if shows_point(text).any():
        decimal = "."
    is_settled = decimal == "." and not (hint.learned and hint.decimal == ",")
    if not is_settled and text.str.contains(EITHER_MARK).any():
        return None
    return Typed(text, _whole_if_all(text, values), _found(hint, decimal, hint.unit))


def _read_written(text: pl.Series, hint: Format, *, mark_from: Literal["column", "hint", "hint alone"]) -> Typed:
    cells = text.str.normalize("NFKC").str.replace_all("[−–]", "-").str.strip_prefix("'")
    is_debit = pl.repeat(False, len(cells), eager=True)
    if not hint.format1 and (hint.sides or cells.str.contains(_ANY_SIDE).any()):
        cells, is_debit, sides = _without_sides(cells, hint)
        hint = hint._replace(sides=sides)
    if not hint.format1:
        cells = without(cells, cells.str.contains(_FILE_NAME))
    parts = _parts(cells)
    unit = hint.unit or _usual_unit(parts.filter(pl.col("point") | pl.col("comma"))["unit"], hint)
    is_readable = _has_unit(unit, hint)
    if mark_from == "hint alone":
        is_readable &= _follows_mark(hint.decimal)
    parts = parts.with_columns(
        point=pl.col("point") & is_readable,
        comma=pl.col("comma") & is_readable,
        negative=pl.col("negative") | is_debit,
    )
    decimal = _decimal_mark(text, parts, hint) if mark_from == "column" else hint.decimal
    is_percentage = pl.lit(unit == "%") if hint.format1 else pl.col("unit") == "%"
    plain = parts.select(_as_plain(decimal, is_percentage)).to_series()
    values = plain.cast(pl.Float64, strict=False).fill_null(_infinities(text))
    return Typed(text, _whole_if_all(plain, values).alias(text.name), _found(hint, decimal, unit))


def _found(hint: Format, decimal: str, unit: str) -> Format:
    if hint.learned and hint.decimal:
        decimal = hint.decimal
    if not unit and not hint.format1:
        unit = NO_UNIT
    return hint._replace(decimal=decimal, unit=unit)


def _without_sides(cells: pl.Series, hint: Format) -> tuple[pl.Series, pl.Series, str]:
    """The amounts without their words for credit and debit, which of them are negative, and the words in use."""
    matches = [cells.str.extract_groups(pattern) for pattern in (_SIDE_LAST, _SIDE_FIRST, _SIDE_LETTER)]
    side = pl.select(pl.coalesce(match.struct["side"] for match in matches)).to_series()
    side = side.str.to_lowercase().replace(_SIDE_SYNONYMS)
    amounts = pl.select(pl.coalesce(match.struct["amount"] for match in matches)).to_series().str.strip_chars()
    sides = hint.sides
    if not sides and hint.learned and hint.unit:
        sides = "cr/dr"  # training showed none, and the batch has no say
    elif not sides:
        sides = _sides_shown(side, has_bare=cells.filter(side.is_null()).str.contains("[1-9]").any())
    positive, _, negative = sides.partition("/")
    is_marked = side.is_in([positive, negative]).fill_null(False)
    return amounts.zip_with(is_marked, cells), (side == negative).fill_null(False), sides


def _sides_shown(side: pl.Series, has_bare: bool) -> str:
    words = set(side.drop_nulls().unique())
    if words == {"cr"} and has_bare:
        return "dr/cr"  # a card statement marks only its refunds, which go against the bare charges
    if words & {"cr", "dr"}:
        return "cr/dr"
    return next((sides for sides in _LETTER_SIDES if words == set(sides.split("/"))), "")


def _parts(cells: pl.Series) -> pl.DataFrame:
    """Each cell's digits, exponent, unit and sign, and whether it can be read with a decimal point or comma."""
    parts = cells.str.extract_groups(_NUMBER).struct.unnest()
    sign = pl.concat_str("sign", "inner", "minus", "close")
    has_one_sign = sign.is_in(["", "+", "-", "()"])
    return parts.select(
        "digits",
        "exponent",
        point=pl.col("digits").str.contains(_WITH_POINT) & has_one_sign,
        comma=pl.col("digits").str.contains(_WITH_COMMA) & has_one_sign,
        negative=sign.is_in(["-", "()"]),
        unit=pl.concat_str("before", "after"),
    )


def _usual_unit(units: pl.Series, hint: Format) -> str:
    """The unit of most cells, or a currency sign on some. Another suffix, as in 5k, may change the value."""
    counts = units.filter(units != "").to_frame().group_by("unit", maintain_order=True).len()
    if counts.is_empty():
        return ""
    unit, count = counts.sort("len", descending=True, maintain_order=True).row(0)
    is_currency = pl.Series([unit]).str.contains(f"^{_CURRENCY}$").item()
    is_multiple = pl.Series([unit]).str.contains(f"^{_CURRENCY}?(?:[kKMB]|[mb]n)$").item()
    if is_multiple and (units == "").any() and not hint.format1:
        return ""  # 900 beside 5k is not in thousands
    if count > len(units) / 2 or is_currency:
        return unit
    return ""


def _has_unit(unit: str, hint: Format) -> pl.Expr:
    """Whether a cell is bare or in the column's unit. A column of bare numbers also takes percentages and money."""
    written = pl.col("unit")
    if unit in ("", NO_UNIT) and not hint.format1:
        return written.str.contains(f"^(?:%|{_CURRENCY})?$")
    return written.is_in(["", unit])


def _follows_mark(decimal: str) -> pl.Expr:
    """Whether a cell can be read with this decimal mark or, if there is none, has only one reading."""
    if decimal:
        return pl.col("point" if decimal == "." else "comma")
    return (pl.col("point") != pl.col("comma")) | ~pl.col("digits").str.contains("[.,]")


def _decimal_mark(text: pl.Series, parts: pl.DataFrame, hint: Format) -> str:
    point = parts["point"]
    comma = parts["comma"]
    showing = {".": (point & ~comma).arg_true(), ",": (comma & ~point).arg_true()}
    shown = [mark for mark, rows in showing.items() if len(rows)]
    two_way = (point & comma & parts["digits"].str.contains("[.,]")).arg_true()
    problem = "may hold a decimal mark or a thousands mark"
    other = "," if hint.decimal == "." else "."
    if hint.learned and hint.decimal and other in shown:
        if hint.decimal in shown:  # a slip such as 2,5 casts no doubt on 1.234 among numbers with points
            two_way = two_way.filter(parts["digits"].gather(two_way).str.contains(other, literal=True))
        problem += f', since "{text[showing[other][0]]}" has another decimal mark than the column had in training'
    elif len(shown) == 1:
        return shown[0]
    elif hint.decimal:
        return hint.decimal
    if len(two_way):
        raise AmbiguousCell(text.name, two_way[0], text[two_way[0]], problem, "decimal", DECIMAL_MARKS)
    return hint.decimal


def _as_plain(decimal: str, is_percentage: pl.Expr) -> pl.Expr:
    """The number as a program writes it. Hundredths go in the exponent, so that 7% is exactly 0.07."""
    digits = pl.col("digits")
    has_comma = pl.col("comma")
    if decimal != ",":
        has_comma &= ~pl.col("point")
    unsigned = (
        pl.when(has_comma)
        .then(digits.str.replace_all("[^0-9,]", "").str.replace(",", ".", literal=True))
        .when("point")
        .then(digits.str.replace_all("[^0-9.]", ""))
    )
    sign = pl.when("negative").then(pl.lit("-")).otherwise(pl.lit(""))
    exponent = pl.when(is_percentage & (pl.col("exponent") == "")).then(pl.lit("e-2")).otherwise("exponent")
    return sign + unsigned + exponent


def _infinities(text: pl.Series) -> pl.Series:
    values = text.str.replace("∞", "inf").str.replace("−|'-", "-").cast(pl.Float64, strict=False)
    return without(values, ~values.is_infinite())


def _whole_if_all(plain: pl.Series, values: pl.Series) -> pl.Series:
    whole = plain.cast(pl.Int64, strict=False)
    if whole.null_count() == values.null_count():
        return whole
    return values


def read_vectors(text: pl.Series, hint: Format) -> Typed:
    """Lists of numbers in brackets, parentheses or braces, with commas or spaces between them."""
    if hint.format1:
        inside = text.str.extract(r"^\[((?:[-+0-9.eE,\s]|null|nan|NaN)*)\]$")
    else:
        entries = r"(?:[-+0-9.eE,\s]|(?i:null|nan|inf))*"
        is_bracketed = text.str.contains(rf"^(?:\[{entries}\]|\{{{entries}\}}|\({entries}\))$")
        is_one_number = text.str.contains(r"^[({]\s*[^,\s]*\s*[)}]$")
        inside = without(text, ~is_bracketed | is_one_number).str.strip_chars("[](){}")
    return Typed(text, inside.str.extract_all(r"[^,\s]+").cast(pl.List(pl.Float64), strict=False), hint)
