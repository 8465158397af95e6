"""Choose among the tables of a file that holds several."""

from rarefind.errors import InputError, option
from rarefind.reading.file import File
from rarefind.wording import listed

LISTED_TABLES = 10  # about a line of names


def chosen_table(names: list[str], file: File) -> str:
    """The one that the user named, or else the only one."""
    wanted = file.options.table
    if wanted in names:
        return str(wanted)
    if not names:
        raise InputError(f"{file.path} holds no table")
    if wanted is None and len(names) == 1:
        return names[0]
    choices = listed((f'"{name}"' for name in names), LISTED_TABLES)
    if wanted is None:
        raise InputError(f"{file.path} holds {choices}; name one, as in {option('table', names[0])}")
    raise InputError(f'{file.path} has no table "{wanted}"; it holds {choices}')
