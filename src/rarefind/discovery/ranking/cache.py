"""Keep a large table's shortlist on disk between runs."""

import hashlib
from contextlib import suppress
from pathlib import Path
from zipfile import BadZipFile

import numpy as np

from rarefind import __version__
from rarefind.discovery.pool import Pool
from rarefind.discovery.ranking.shortlist import MAX_CANDIDATES, Shortlist, make_shortlist
from rarefind.errors import InputError
from rarefind.files import atomic_writer

_DAMAGE = OSError, ValueError, LookupError, EOFError, BadZipFile, NotImplementedError, TypeError  # that np.load raises


def cached_shortlist(pool: Pool, path: Path | None) -> Shortlist:
    """The shortlist from `path` if this version made it from this table. A cache that fails is only a slower start."""
    if path is None or len(pool.counts) <= MAX_CANDIDATES:
        return make_shortlist(pool)
    digest = hashlib.sha256(f"{__version__} {pool.robust.shape}".encode())
    digest.update(pool.compact.data)
    digest.update(pool.counts.data)
    with suppress(*_DAMAGE), path.open("rb") as file, np.load(file) as stored:
        if stored["digest"] == digest.hexdigest():
            return Shortlist(*(stored[name] for name in Shortlist._fields))
    shortlist = make_shortlist(pool)
    with suppress(OSError, InputError), atomic_writer(path, private=True) as output:
        np.savez(output, digest=digest.hexdigest(), **shortlist._asdict())
    return shortlist
