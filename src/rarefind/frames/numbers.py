"""Numbers as people write them: 1.234,5 and $1,234.50 and (12) and 3 kg."""

import polars as pl

from rarefind.frames.spelling import AmbiguousCell, Spelling

_CURRENCY = r"(?:[A-Z]{0,3}\p{Sc}|USD|EUR|GBP|CHF|JPY|CNY|CAD|AUD|INR|BRL|SEK|NOK|DKK|PLN|kr\.?|Rs\.?|Fr\.)"
_NUMBER = (
    rf"^(?<sign>[-+(]?) ?(?<before>{_CURRENCY}?) ?(?<inner>[-+(]?) ?"
    r"(?<digits>[0-9](?:[0-9.,'’ ]*[0-9])?\.?|[.,][0-9]+)(?<exponent>(?:[eE][-+]?[0-9]+)?)(?<minus>-?)"
    r"(?<space> ?)(?<after>(?:[\p{L}\p{Sc}%‰°][\p{L}\p{Sc}/.]{0,11}[23]?)?)(?<close>\)?)$"
)
NUMBER_START = rf"^\W*{_CURRENCY}?\W*\d"
# Groups of two digits are Indian lakhs and crores.
_WITH_POINT = r"^(?:[0-9]*|[1-9][0-9]{0,2}(?:(?:,[0-9]{2})*,[0-9]{3}|(?:[,'’ ][0-9]{3})+))(?:\.[0-9]*)?$"
_WITH_COMMA = r"^(?:[0-9]*|[1-9][0-9]{0,2}(?:[.'’ ][0-9]{3})+)(?:,[0-9]+)?$"
EITHER_MARK = r"^[-+]?[1-9][0-9]{0,2}\.[0-9]{3}$"  # 1.234
CODE = r"^(?:0[0-9]+|[0-9]{19,})$"  # digits that a number would lose
EXACT_INTEGERS = 2**53


def read_numbers(text: pl.Series, hint: Spelling, *, settle: bool = True) -> tuple[pl.Series, Spelling]:
    """The numbers in stripped text, with null for any other cell.

    A cell such as 1,234 follows the decimal mark that its column shows, or else the hint's. If there is neither, it
    is an `AmbiguousCell`, unless `settle` is false.
    """
    plain = text.cast(pl.Float64, strict=False)
    if plain.null_count() == text.null_count():
        either = text.str.contains(EITHER_MARK)
        shows_point = (text.str.contains(".", literal=True) & ~either).any()
        if shows_point or not either.any():
            whole = text.cast(pl.Int64, strict=False)
            found = hint._replace(decimal="." if shows_point else hint.decimal)
            return (whole if whole.null_count() == text.null_count() else plain), found
    cell = pl.first().str.normalize("NFKC").str.replace_all("[−–]", "-").str.strip_prefix("'")
    digits, sign = pl.col("digits"), pl.concat_str("sign", "inner", "minus", "close")
    parts = text.to_frame().select(cell.str.extract_groups(_NUMBER).struct.unnest())
    parts = parts.with_columns(
        point=digits.str.contains(_WITH_POINT) & sign.is_in(["", "+", "-", "()"]),
        comma=digits.str.contains(_WITH_COMMA) & sign.is_in(["", "+", "-", "()"]),
        negative=sign.is_in(["-", "()"]),
        unit=pl.concat_str("before", "after"),
    )
    unit = hint.unit or _usual_unit(parts.filter(pl.col("point") | pl.col("comma"))["unit"])
    counted = parts["unit"].is_in(["", unit])
    point, comma = parts["point"] & counted, parts["comma"] & counted
    shown = "." * (point & ~comma).any() + "," * (comma & ~point).any()
    decimal = shown if len(shown) == 1 else hint.decimal
    either = point & comma & parts["digits"].str.contains("[.,]")
    if settle and not decimal and either.any():
        row = either.arg_true()[0]
        problem = "may hold a decimal mark or a thousands mark; set the decimal mark with --decimal . or --decimal ,"
        raise AmbiguousCell(text.name, row, text[row], problem)
    exponent = pl.col("exponent").replace("", "e-2") if unit == "%" else pl.col("exponent")
    unsigned = (
        pl.when(comma & (~point | (decimal == ",")))
        .then(digits.str.replace_all("[^0-9,]", "").str.replace(",", ".", literal=True))
        .when(point)
        .then(digits.str.replace_all("[^0-9.]", ""))
    )
    written = parts.select(
        pl.when("negative").then(pl.lit("-")).otherwise(pl.lit("")) + unsigned + exponent
    ).to_series()
    infinite = text.str.replace("∞", "inf").str.replace("−|'-", "-").cast(pl.Float64, strict=False)
    values = written.cast(pl.Float64, strict=False).fill_null(
        infinite.set(~infinite.is_infinite().fill_null(False), None)
    )
    whole = written.cast(pl.Int64, strict=False)
    values = whole if whole.null_count() == values.null_count() else values
    return values.alias(text.name), hint._replace(decimal=decimal, unit=unit)


def _usual_unit(units: pl.Series) -> str:
    """The unit of most cells, or a currency sign on some. Another suffix, as in 5k, may change the value."""
    counts = units.filter(units != "").to_frame().group_by("unit", maintain_order=True).len()
    if counts.is_empty():
        return ""
    unit, count = counts.sort("len", descending=True, maintain_order=True).row(0)
    return unit if count > len(units) / 2 or pl.Series([unit]).str.contains(f"^{_CURRENCY}$")[0] else ""


def read_vectors(text: pl.Series, hint: Spelling, *, settle: bool = True) -> tuple[pl.Series, Spelling]:
    """Lists of numbers in square brackets, with commas or spaces between them."""
    inside = text.str.extract(r"^\[((?:[-+0-9.eE,\s]|null|nan|NaN)*)\]$")
    return inside.str.extract_all(r"[^,\s]+").cast(pl.List(pl.Float64), strict=False), hint
