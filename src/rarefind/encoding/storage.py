"""A fitted encoder as plain JSON. Loading checks everything, and raises a built-in error at the first damage."""

import dataclasses
import math
from collections.abc import Callable
from functools import cache
from typing import Any, NamedTuple, TypeVar, get_args, get_origin, get_type_hints

from rarefind.encoding.format1 import FORMAT_1_KINDS, from_format_1
from rarefind.encoding.kinds import KINDS
from rarefind.encoding.kinds.protocol import Column
from rarefind.encoding.scaling import Scale

FORMAT = 2

Kind = TypeVar("Kind", bound=Column)
_field_types: Callable[[type], dict[str, Any]] = cache(get_type_hints)


class EncoderState(NamedTuple):
    columns: list[Column]
    scales: list[Scale | None]  # for each part of each column
    gap_groups: list[list[int]]
    id_column: str | None
    order: list[int] | None = None  # of the features


def state_to_dict(state: EncoderState) -> dict[str, Any]:
    return {
        "format": FORMAT,
        "columns": [fields_of(column) for column in state.columns],
        "scales": [scale and list(scale) for scale in state.scales],
        "gaps": state.gap_groups,
        "id_column": state.id_column,
        "order": state.order,
    }


def state_from_dict(stored: dict[str, Any]) -> EncoderState:
    if "format" not in stored:
        stored = from_format_1(stored)
    elif stored["format"] != FORMAT:
        raise ValueError("its format is unknown")
    columns = [_column_of(fields) for fields in stored["columns"]]
    scales = [None if numbers is None else _scale_of(numbers) for numbers in stored["scales"]]
    if not _is_of_type(stored["gaps"], list[list[int]]) or any(min(group) < 0 for group in stored["gaps"]):
        raise ValueError("a gap indicator has no column")
    names = [column.name for column in columns]
    if len(set(names)) < len(names) or stored["id_column"] not in [None, *names]:
        raise ValueError("the column names do not agree")
    if stored["order"] is not None and not _is_of_type(stored["order"], list[int]):
        raise ValueError("the features have no order")
    return EncoderState(columns, scales, stored["gaps"], stored["id_column"], stored["order"])


def fields_of(column: Column) -> dict[str, Any]:
    return {field.name: getattr(column, field.name) for field in dataclasses.fields(column)}


def _column_of(fields: dict[str, Any]) -> Column:
    kinds = {role: kind for kind in KINDS for role in kind.roles} | dict.fromkeys(Column.roles, Column)
    if fields.get("format1"):
        kinds |= FORMAT_1_KINDS
    return column_from_fields(kinds[fields["role"]], fields)


def column_from_fields(kind: type[Kind], fields: dict[str, Any]) -> Kind:
    column = kind(**fields)
    types = _field_types(kind)
    for name, value in fields.items():
        if not _is_of_type(value, types[name]):
            raise ValueError(f"a column's {name} cannot be used")
    if not 0 <= column.gap_share <= 1:
        raise ValueError("a column's share of gaps is out of range")
    column.validate()
    return column


def _scale_of(numbers: list[Any]) -> Scale:
    scale = Scale(*numbers)
    if not all(map(math.isfinite, scale)) or scale.scale == 0:
        raise ValueError("a scale is zero or not finite")
    return scale


def _is_of_type(value: Any, annotation: Any) -> bool:
    container = get_origin(annotation)
    if container is None:
        return type(value) is annotation and (annotation is not float or math.isfinite(value))
    if type(value) is not container:
        return False
    items = value.values() if container is dict else value
    item_type = get_args(annotation)[-1]
    if item_type in (int, str):  # there may be a million of these
        return set(map(type, items)) <= {item_type}
    return all(_is_of_type(item, item_type) for item in items)
