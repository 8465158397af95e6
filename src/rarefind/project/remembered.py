"""The options that a project remembers, and how those that are given join them."""

from collections.abc import Collection, Mapping
from typing import Any

from rarefind.encoding.text_model import embed_option
from rarefind.errors import InputError, option
from rarefind.frames.convert import plain_name
from rarefind.frames.formats import Format
from rarefind.project.store import SUFFIX, Store

Options = Mapping[str, Any]

CHOICES = ("table", "query")  # the reading options that choose among a database's rows


def updated(remembered: Options, given: Options | None) -> dict[str, Any]:
    """Options that are given replace remembered ones; an empty one clears."""
    return {name: value for name, value in {**remembered, **(given or {})}.items() if value not in ("", [""], [])}


def updated_reading(remembered: Options, given: Options) -> dict[str, Any]:
    """A table takes the place of a remembered query, and the other way round."""
    if any(given.get(name) for name in CHOICES):
        given = {**dict.fromkeys(CHOICES, ""), **given}
    return updated(remembered, given)


def roles_among(roles: Options, columns: Collection[str]) -> dict[str, Any]:
    """The roles without those of columns that a batch lacks. They apply again when the columns come back."""
    names = set(map(plain_name, columns))
    present = dict(roles)
    for role in roles.keys() & {"ignore", "categorical"}:
        present[role] = [name for name in roles[role] if plain_name(name) in names]
    if "id" in roles and plain_name(roles["id"]) not in names:
        del present["id"]
    return present


def refuse_other_rows(store: Store, remembered: Options, reading: Options) -> None:
    """A database has one project by default. Another query's rows would take its labels, by ids that happen to agree.

    A table that needed no name may be given one, as it must be once the database has a second.
    """
    before = _choice(remembered)
    after = _choice(reading)
    if before == after or (not before and "query" not in after) or not store.entries():
        return
    earlier = " ".join(option(name, value) for name, value in before.items()) or "its only table"
    raise InputError(
        f"{store.path} holds the labels for {earlier}; keep these rows' labels apart with "
        f"{option('project', f'NAME{SUFFIX}')}, or carry the labels over with {option('project', str(store.path))}"
    )


def _choice(reading: Options) -> dict[str, str]:
    return {name: " ".join(reading[name].split()).rstrip("; ") for name in CHOICES if name in reading}


def format_hint(reading: Options) -> Format:
    return Format(decimal=reading.get("decimal", ""), date_order=reading.get("date_order", "").lower())


def reminder(settings: Options) -> str:
    """What to add to an error, which a remembered option may have caused."""
    options = []
    for name, value in (settings.get("reading", {}) | settings.get("roles", {})).items():
        values = value if isinstance(value, list) else [value]
        if name != "embed":
            options += [option(name, one) for one in values]
        elif value:
            options.append(embed_option(value))
    if not options:
        return ""
    return f"\nThe project remembers {' '.join(options)}. Give an option again to change it, or as '' to drop it."
