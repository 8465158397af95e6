"""Libraries that a plain install leaves out."""

import importlib
from types import ModuleType

from rarefind.errors import InputError


def require(module: str, *, extra: str, purpose: str) -> ModuleType:
    """Import a module that comes with an extra, or raise an `InputError` with the command that installs it."""
    try:
        return importlib.import_module(module)
    except ImportError:
        library = module.partition(".")[0]
        raise InputError(f'{purpose} needs {library}; in the rarefind folder, run: pip install ".[{extra}]"') from None
