"""A text cut into parts, so that the page and the terminal can mark some of them without any markup."""

from typing import NamedTuple

from rarefind.discovery.terms import TextFinding


class TextPart(NamedTuple):
    """`mark` is "term" for a telling word, "slot" for what varies within a template, or None."""

    text: str
    mark: str | None = None
    examples: list[str] | None = None  # what other lines have in this slot


def marked_parts(text: str, finding: TextFinding) -> list[TextPart]:
    """Parts that add up to the text. Of marks that overlap, the first holds."""
    spans = [(term.start, term.end, TextPart("", "term")) for term in finding.terms]
    if finding.template:
        spans += [(slot.start, slot.end, TextPart("", "slot", slot.examples)) for slot in finding.template.slots]
    parts = []
    done = 0
    for start, end, part in sorted(spans, key=lambda span: span[0]):
        if start >= done:
            parts += [TextPart(text[done:start]), part._replace(text=text[start:end])]
            done = end
    parts.append(TextPart(text[done:]))
    return [part for part in parts if part.text]
