"""The lines of a project file's tables."""

from typing import NamedTuple


class Entry(NamedTuple):
    """One line of the log. The entries of one `action` are saved, and undone, together.

    ======  =========================================================================================
    kind    meaning
    ======  =========================================================================================
    label   the row `key` is of the class `label`; `value` is the key that the row had before a change
    skip    the row `key` is left without a class; `value` as above
    settle  as `label`, and it takes the place of every author's answer
    forget  the row `key` is unanswered again
    rename  the class `label` becomes, or joins, the class `value`
    mark    the class `label` is `value`, "normal" or "interest"; without a label, every class is
    class   the class `label` has a key, even while it has no row
    undo    the action `value` no longer counts
    remove  the batch `batch` is taken back, and the answers that were given in it no longer count
    ======  =========================================================================================

    `row` (from 1) and `id` are the row's at the time. Only format 1 wrote `content_key` and `sketch`.
    `offer` is the question that the row first answered, as `offers.py` writes it. `holder` is who can undo the entry.
    """

    kind: str
    label: str | None = None
    value: str | None = None
    note: str | None = None
    key: str | None = None
    row: int | None = None
    id: str | None = None
    content_key: str | None = None
    sketch: str | None = None
    action: str = ""
    time: str = ""
    batch: int = 1
    author: str | None = None
    offer: str | None = None
    holder: str | None = None


class KeptRow(NamedTuple):
    """An answered row's cells, and what the last search for it found."""

    key: str
    cells: str | None = None  # a JSON object of text and nulls; none for a row that has not been seen since format 1
    id_column: str | None = None
    is_whole: int = 0  # whether the row had no other cells, as of an ignored column
    found_key: str | None = None  # its key then or, without `found_row`, a digest of the table that lacked it
    found_row: int | None = None  # from 1
    is_edited: int = 0
    standings: str | None = None  # against its entity's earlier rows, written like `cells`


class Hold(NamedTuple):
    """The rows that one person, tab or sheet has been asked about, and that others are not asked meanwhile."""

    holder: str
    rows: dict[str, int]  # each key's row, from 0
    until: int  # in seconds since 1970
