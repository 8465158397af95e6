"""What a notebook shows for a discovery or a detector. It has no colours of its own, so it suits any theme."""

from collections.abc import Iterable, Sequence
from html import escape

from rarefind.encoding.kinds.protocol import Column
from rarefind.wording import counted, shortened

MOST_LINES = 60  # of a table, as many as pandas shows
CELL_CHARACTERS = 120
PLAIN = "tex2jax_ignore mathjax_ignore"  # or a notebook would set the text between two dollar signs as a formula


def html_form(title: str, sentences: Iterable[str], classes: Sequence[Sequence[str]], columns: list[Column]) -> str:
    """All arguments are plain text. The first line of `classes` is its header."""
    parts = [f"<p><strong>{escape(title)}</strong></p>"]
    if len(classes) > 1:
        parts.append(_table(classes))
    parts += [f"<p>{escape(sentence)}</p>" for sentence in sentences]
    n_used = sum(column.is_used for column in columns)
    roles = [["Column", "Role", "Why"]]
    roles += [[column.name, column.role if column.is_used else "left out", column.reason] for column in columns]
    parts.append(f"<details><summary>{n_used:,} of {counted(len(columns), 'column')} in use</summary>")
    parts.append(f"{_table(roles)}</details>")
    return f'<div class="{PLAIN}">{"".join(parts)}</div>'


def _table(lines: Sequence[Sequence[str]]) -> str:
    header, *body = lines
    shown = [_line("td", cells) for cells in body[:MOST_LINES]]
    if len(body) > MOST_LINES:
        shown.append(_line("td", [f"and {len(body) - MOST_LINES:,} more"]))
    return f'<table style="margin-left: 0"><thead>{_line("th", header)}</thead><tbody>{"".join(shown)}</tbody></table>'


def _line(tag: str, cells: Sequence[str]) -> str:
    texts = [escape(shortened(cell, CELL_CHARACTERS)) for cell in cells]
    return "<tr>" + "".join(f'<{tag} style="text-align: left">{text}</{tag}>' for text in texts) + "</tr>"
