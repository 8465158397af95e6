"""The column kinds, a module each. `protocol.py` says what one provides."""

import pkgutil

from rarefind.encoding.kinds.protocol import Column

# A column goes to the first kind that recognises it. Category takes any text that is left, and Number any numbers.
_NAMES = (
    "counts:Counts",
    "vector:Vector",
    "image:ImagePath",
    "message:Message",
    "parameters:Parameters",
    "text:Text",
    "embedded:EmbeddedText",
    "identifier:Identifier",
    "category:Category",
    "date:Date",
    "counter:Counter",
    "number:Number",
    "presence:Presence",
    "standing:Standing",
)

KINDS: list[type[Column]] = [pkgutil.resolve_name(f"{__name__}.{name}") for name in _NAMES]
