"""Choose the standings that a table gets: its time, the columns to compare, and the windows."""

import re
import warnings
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import polars as pl

from rarefind.encoding.candidates import Candidate
from rarefind.encoding.entities.events import DEPTH, TIME, Key, Moment, Timeline, read_events
from rarefind.encoding.entities.measures import FEWEST_EARLIER, are_short
from rarefind.encoding.entities.standings import Standings
from rarefind.encoding.fitting import ColumnFit, fit_columns, guess_id
from rarefind.encoding.kinds.category import Category
from rarefind.encoding.kinds.date import DAY, Date, are_written_as_numbers
from rarefind.encoding.kinds.number import Number
from rarefind.encoding.kinds.protocol import Column
from rarefind.encoding.kinds.standing import Standing
from rarefind.encoding.readings import NO_COLUMN, ColumnReader
from rarefind.errors import InputError, option
from rarefind.frames.mixing import mix, number_bits
from rarefind.frames.name_patterns import CLOCK_NAME, TIME_NAME
from rarefind.kernels.windows import running_quartiles
from rarefind.wording import listed

SAMPLE_ROWS = 50_000  # of whole entities; their pauses and spreads are then known to about a percent
HEAD_ROWS = 5000  # ample to see that a column counts the rows
MOST_COMPARED = 8  # columns of numbers, and as many of categories; each adds features that discovery has to search
PAUSE_QUANTILES = (0.1, 0.5, 0.9)  # a second row is rare in the short window, and usual in the long one
WINDOW_MARGIN = 4  # between a window and the typical pause; with rows at a fixed beat, jitter would decide the count
ROUND_SECONDS = (1, 10, 60, 600, 3600, 6 * 3600, 86_400, 3 * 86_400, 7 * 86_400, 30 * 86_400, 90 * 86_400, 365 * 86_400)
POSITIVE = 0.95  # of a column's values, if ratios are to mean something; the rest may be refunds
WIDE = 0.1  # a typical deviation of this share of the usual value is better told as a ratio
_ID_ENDING = re.compile(r"(?i:[\W_]+(id|no|nr|number|key|code|name|uuid))$|(?<=[a-z])I[dD]$")


class TimeScales(NamedTuple):
    """Two windows, and the typical pause between an entity's rows."""

    short: float
    typical: float
    long: float


def fit_standings(frame: pl.DataFrame, entities: list[str], time: str | None, roles: dict[str, str]) -> Standings:
    """The stage for a whole table. `roles` has those that the user set, as for `fit_columns`."""
    if time in entities:
        raise InputError(f'column "{time}" cannot be both the entity and the time')
    keys = [Key(name, "entity", "") for name in entities]
    samples = [_whole_entities(frame, key) for key in keys]
    fits = _guessed(samples[0], frame, roles | dict.fromkeys(entities, "category"))
    clock = _time_column(samples[0], time or _guess_time(fits, samples[0], entities))
    fits = [fit for fit in fits if fit.column.name not in (*entities, clock.name)]
    amounts = [_amount_column(fit.column) for fit in fits if _is_amount(fit)]
    categories = [fit.column for fit in fits if _is_category(fit)]
    categories = sorted(categories, key=lambda column: (not _is_id(column), column.name))[:MOST_COMPARED]
    partners = [column.name for column in categories if _is_id(column) and column.name not in roles]
    compared = [Key(column.name, "key", "", gap_share=column.gap_share, ignores_case=True) for column in categories]
    id_name = guess_id([fit.column for fit in fits], roles)
    if id_name is None or id_name in (*entities, clock.name):
        id_name = NO_COLUMN
    sources = [clock, Key(id_name, "key", "", gap_share=1.0), *keys, *compared, *amounts]

    columns = []
    short_shares = []
    for key, noun, sample in zip(keys, _nouns(entities), samples, strict=True):
        events = read_events(ColumnReader(sources), sample)
        timeline = Timeline.of(events, sources.index(key))
        is_dated = clock.role != "number"
        template = Standing("", "history", "", is_added=True, entity=key.name, noun=noun, is_dated=is_dated)
        columns += _standings_of(template, sources, events[timeline.rows], timeline.n_earlier)
        short_shares.append(float(are_short(timeline, len(events)).mean()))
    if taken := [column.name for column in columns if column.name in frame.columns]:
        raise InputError(f'the table has a column "{taken[0]}", which is the name of a standing; rename it or drop it')
    used = {column.source for column in columns}
    sources = [source for source in sources if source not in amounts or source.name in used]
    start = float(np.nanmin(read_events(ColumnReader([clock]), frame)))
    return Standings(sources, columns, partners, start, short_shares[0])


def _whole_entities(frame: pl.DataFrame, entity: Key) -> pl.DataFrame:
    """All the rows of some entities; or the first of them, if a few entities have very many."""
    keys = entity.read(frame[entity.name])[0].to_numpy()
    is_filled = ~np.isnan(keys)
    if not is_filled.any():
        raise InputError(f'column "{entity.name}" is empty, so it names no entity')
    if len(frame) <= 4 * SAMPLE_ROWS:
        return frame
    draws = mix(number_bits(keys))
    place = min(SAMPLE_ROWS, int(is_filled.sum()) - 1)
    is_drawn = draws <= np.partition(draws[is_filled], place)[place]
    return frame.filter(is_drawn & is_filled).head(4 * SAMPLE_ROWS)


def _guessed(sample: pl.DataFrame, frame: pl.DataFrame, roles: dict[str, str]) -> list[ColumnFit]:
    with warnings.catch_warnings(action="ignore", category=UserWarning):  # the encoder will say it of the whole table
        return fit_columns(sample, sample.columns, roles, None if sample is frame else frame.head(HEAD_ROWS))


def _guess_time(fits: list[ColumnFit], sample: pl.DataFrame, entities: list[str]) -> str:
    """The one column of dates or, without any, the one counter that is named like a clock."""
    counters = [fit.column.name for fit in fits if fit.column.role == "counter"]
    dates = [fit.column.name for fit in fits if isinstance(fit.column, Date) and fit.column.cell_kind != "time"]
    dates += [name for name in counters if Candidate.of(sample[name]).values.dtype in (pl.Datetime, pl.Date)]
    found = dates or [name for name in counters if CLOCK_NAME.search(name) or TIME_NAME.search(name)]
    if len(found) == 1:
        return found[0]
    problem = f"several columns hold times ({listed(found)})" if found else "no column holds dates"
    raise InputError(
        f'the rows of each "{entities[0]}" have to be put in order, and {problem}; name a column of dates or of '
        f"rising numbers with {option('time')}"
    )


def _time_column(sample: pl.DataFrame, name: str) -> Column:
    candidate = Candidate.of(sample[name])
    dtype = candidate.values.dtype
    if not candidate.filled.len() or not (dtype in (pl.Datetime, pl.Date, pl.Duration) or dtype.is_numeric()):
        raise InputError(f'column "{name}" holds no dates or numbers, so it cannot be the time; choose another')
    column: Moment | Number
    if dtype in (pl.Datetime, pl.Date) or are_written_as_numbers(candidate):
        column = Moment(name, "date", "", cycles=["hour"], cell_kind="" if dtype.is_numeric() else "date")
        if getattr(dtype, "time_zone", None) or candidate.spelling.zone:
            column.written_as = {"zone": "UTC"}
    else:
        column = Number(name, "duration" if dtype == pl.Duration else "number", "")
    column.adopt_spelling(candidate.spelling)
    return column


def _is_amount(fit: ColumnFit) -> bool:
    return isinstance(fit.column, Number) and fit.scales[0] is not None and not fit.scales[0].two_valued


def _is_category(fit: ColumnFit) -> bool:
    return isinstance(fit.column, Category | Number) and not _is_amount(fit)


def _is_id(column: Column) -> bool:
    return isinstance(column, Category) and column.is_recurring_id


def _amount_column(column: Column) -> Column:
    """A word among the numbers is just a gap here."""
    return replace(column, marks_unparsed=False) if isinstance(column, Number) else column


def _nouns(entities: list[str]) -> list[str]:
    """What one entity is called: "customer" for customer_id."""
    nouns = [_ID_ENDING.sub("", name) or name for name in entities]
    return nouns if len(set(nouns)) == len(nouns) else entities


def _standings_of(
    template: Standing, sources: list[Column], events: np.ndarray, n_earlier: np.ndarray
) -> list[Standing]:
    """One entity column's standings, given its events in the order of their timeline."""
    if not n_earlier.any():
        raise InputError(
            f'no value of "{template.entity}" has two rows with a time, so there is no history; '
            f"{option('entity')} takes a column whose values recur, such as a customer's id"
        )
    columns = _of_amounts(template, sources, events, n_earlier)
    scales = _time_scales(events[:, TIME], n_earlier, template.is_dated)
    columns += _of_times(replace(template, source=sources[TIME].name), scales)
    template = replace(template, measure="new", size=scales.typical)
    for source in sources[2:]:
        if isinstance(source, Key) and source.name != template.entity:
            name = f"{source.name} is new for {template.noun}"
            reason = f"0 if it is usual in the {template.noun}'s last {DEPTH} rows; higher where those had few values"
            columns.append(replace(template, name=name, reason=reason, source=source.name))
    return columns


def _of_amounts(template: Standing, sources: list[Column], events: np.ndarray, n_earlier: np.ndarray) -> list[Standing]:
    """The columns of numbers in which entities differ most."""
    found = []
    for source, values in zip(sources[2:], events.T[2:], strict=True):
        if not isinstance(source, Number):
            continue
        usual, _, n_values = running_quartiles(np.ascontiguousarray(values), np.minimum(n_earlier, DEPTH))
        is_compared = (n_values >= FEWEST_EARLIER) & ~np.isnan(values)
        values = values[is_compared]
        usual = usual[is_compared]
        deviations = np.abs(values - usual)
        if not deviations.any():
            continue
        spread = float(np.median(deviations[deviations > 0]))
        unexplained = deviations.mean() / max(np.abs(values - np.median(values)).mean(), spread * 1e-9)
        is_ratio = np.mean(values > 0) >= POSITIVE and spread >= WIDE * np.median(usual)
        found.append((unexplained, source.name, _of_amount(replace(template, source=source.name), spread, is_ratio)))
    chosen = {name: columns for _, name, columns in sorted(found)[:MOST_COMPARED]}
    return [column for name in sorted(chosen) for column in chosen[name]]


def _of_amount(template: Standing, spread: float, is_ratio: bool) -> list[Standing]:
    usual = f"{template.noun}'s usual"
    median = f"the median of the {template.noun}'s last {DEPTH} rows"
    if not is_ratio:
        reason = f"in typical deviations from {median}"
        return [replace(template, name=f"{template.source} − {usual}", reason=reason, measure="deviation", size=spread)]
    return [
        replace(template, name=f"{template.source} / {usual}", reason=f"over {median}", measure="ratio"),
        replace(template, name=f"recent peak of {template.source} / {usual}", reason=f"over {median}", measure="peak"),
    ]


def _time_scales(times: np.ndarray, n_earlier: np.ndarray, is_dated: bool) -> TimeScales:
    pauses = np.diff(times)[n_earlier[1:] > 0]
    pauses = pauses[pauses > 0]
    if not len(pauses):
        pauses = np.ones(1)
    brief, typical, long = np.quantile(pauses, PAUSE_QUANTILES).tolist()
    tick = next((tick for tick in (DAY if is_dated else 1, 1) if not (pauses % tick).any()), 0)
    short = max(min(brief, typical / WINDOW_MARGIN), tick)
    return TimeScales(_round(short, is_dated), typical, _round(max(long, typical * WINDOW_MARGIN), is_dated))


def _of_times(template: Standing, scales: TimeScales) -> list[Standing]:
    unit = "seconds" if template.is_dated else template.source
    name = f"{unit} since {template.noun}'s last row"
    reason = f"typically {template.span(scales.typical)}"
    columns = [replace(template, name=name, reason=reason, measure="pause", size=scales.typical)]
    for window in sorted({scales.short, scales.long}):
        name = f"{template.noun}'s other rows within {template.span(window)}"
        columns.append(replace(template, name=name, reason=f"up to {DEPTH}", measure="count", size=window))
    return columns


def _round(length: float, is_dated: bool) -> float:
    """The nearest length that reads well."""
    if is_dated and length >= 1:
        return float(min(ROUND_SECONDS, key=lambda seconds: abs(np.log(seconds / length))))
    return float(f"{length:.1g}")
