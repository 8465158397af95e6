"""An encoder of format 1, restated in the present format so that it gives the same features."""

from typing import Any

_SPELLING_FIELDS = ("decimal", "date_order", "unit")


def from_format_1(stored: dict[str, Any]) -> dict[str, Any]:
    return stored | {"columns": [_column(dict(fields)) for fields in stored["columns"]]}


def _column(fields: dict[str, Any]) -> dict[str, Any]:
    if "decimal" in fields:
        fields["written_as"] = {name: fields.pop(name) for name in _SPELLING_FIELDS}
    return fields
