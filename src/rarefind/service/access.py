"""Who may use the service: programs on this machine or, once there is a token, only those that have it."""

import os
import secrets
from pathlib import Path

from starlette.datastructures import Headers
from starlette.exceptions import HTTPException

from rarefind.errors import InputError
from rarefind.web.guard import is_loopback, names_loopback

TOKEN_VARIABLE = "RAREFIND_TOKEN"
SHORTEST_TOKEN = 16  # characters; as hexadecimal digits, too many to try
MAKE_ONE = 'make one with python -c "import secrets; print(secrets.token_urlsafe())"'


def token_for(host: str, token_file: Path | None) -> str | None:
    """The token, from a file or the environment. It is never an argument, which any user of the machine can read."""
    if token_file:
        token = token_file.read_bytes().decode(errors="replace").strip()
    else:
        token = os.environ.get(TOKEN_VARIABLE, "").strip()
    if not token and not token_file:
        if is_loopback(host):
            return None
        raise InputError(f"--host {host} needs a token in {TOKEN_VARIABLE} or in a --token-file; {MAKE_ONE}")
    if len(token) < SHORTEST_TOKEN or not (token.isascii() and token.isprintable()):
        raise InputError(f"the token must be one line of {SHORTEST_TOKEN} or more ASCII characters; {MAKE_ONE}")
    return token


def check_access(headers: Headers, token: str | None) -> None:
    """Without a token, a web page in the user's browser is kept out: it sends an Origin, or its own site as Host."""
    if token:
        scheme, _, given = headers.get("authorization", "").partition(" ")
        if scheme.lower() != "bearer" or not secrets.compare_digest(given.strip().encode(), token.encode()):
            raise HTTPException(401, 'send the token, as "Authorization: Bearer TOKEN"', {"WWW-Authenticate": "Bearer"})
    elif not names_loopback(headers.get("host", "").lower()):
        raise HTTPException(403, f"without a token in {TOKEN_VARIABLE}, the service answers only as localhost")
    elif "origin" in headers:
        raise HTTPException(403, "requests from web pages are refused")
