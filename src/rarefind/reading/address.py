"""A server's address in the place of a table's path. Its password goes to the server, and nowhere else."""

import os
import re
from pathlib import Path
from urllib.parse import quote, unquote

from rarefind.errors import InputError

POSTGRESQL = "postgresql"

# A `Path` of an address has lost one slash, and one letter before the colon is a drive. A password may hold any
# character, unescaped, so it reaches to the last @ before the parameters.
_SCHEME = re.compile(r"(?:jdbc:)?([A-Za-z][A-Za-z0-9]+)(?:\+\w+)?://?")
_SECRET_PARAMETER = re.compile(r"(?<=[?&;])(\w*(?:password|secret|token)|pwd)=(.*?)(?:&(?=\w+=)|$)", re.I | re.S)
_USER_AND_PASSWORD = re.compile(r"([^:/?]*):(?!\d+/[^@]*\?\w+=)(.*)@", re.S)


class Address(type(Path())):  # type: ignore[misc]  # Path itself can be subclassed only from Python 3.12
    """As text, the address without its password, so that no message can show that.

    As a path, a name such as postgresql-host-shop in the working folder, after which the project is named.
    """

    scheme = ""
    public = ""
    secrets = ""  # as the parameters of an address

    def __str__(self) -> str:
        return self.public or super().__str__()

    def __fspath__(self) -> str:
        return super().__str__()

    def with_secrets(self) -> str:
        if not self.secrets:
            return self.public
        return f"{self.public}{'&' if '?' in self.public else '?'}{self.secrets}"


def as_location(table: str | os.PathLike[str]) -> Path:
    """The `Address` or the plain path that a user gave.

    Examples
    --------
    >>> address = as_location("postgres://ann:s3cret@db.example.org:5432/shop")
    >>> str(address), address.name
    ('postgresql://ann@db.example.org:5432/shop', 'postgresql-db.example.org-5432-shop')
    """
    if isinstance(table, Address):
        return table
    text = os.fspath(table)
    start = _SCHEME.match(text)
    if start and not os.path.lexists(text):
        scheme = start[1].lower()
        return _address(POSTGRESQL if scheme == "postgres" else scheme, text[start.end() :])
    if re.search(r"(?i)(^|[ ;])password ?=", text) and not os.path.lexists(text):
        raise InputError("write a database's address as postgresql://USER@HOST:PORT/DATABASE")
    return Path(text)


def _address(scheme: str, rest: str) -> Address:
    secrets = dict(_SECRET_PARAMETER.findall(rest))
    rest = _SECRET_PARAMETER.sub("", rest).rstrip("?&;")
    if login := _USER_AND_PASSWORD.match(rest):
        secrets["password"] = login[2]
        rest = f"{login[1]}@{rest[login.end() :]}"
    place, _, parameters = rest.partition("?")
    elsewhere = re.findall(r"(?:^|&)(?:host|port|dbname|service)=([^&]*)", parameters)
    words = re.findall(r"[\w.]+", unquote(" ".join([place.rpartition("@")[2], *elsewhere])))
    address = Address("-".join([scheme, *words]))
    address.scheme = scheme
    address.public = f"{scheme}://{rest}"
    address.secrets = "&".join(f"{name}={quote(unquote(value), safe='')}" for name, value in secrets.items())
    return address
