"""The named arrays in which the parts of a model store themselves."""

import numpy as np

Arrays = dict[str, np.ndarray]


def checked(arrays: Arrays, name: str, dtype: type, *shape: int) -> np.ndarray:
    """The array of this name. Raises a `ValueError` if it has another type or shape."""
    array = arrays[name]
    if array.dtype != dtype or array.shape != shape:
        raise ValueError(f"{name} has the wrong type or shape")
    return array


def checked_positions(arrays: Arrays, name: str, length: int, *, below: int) -> np.ndarray:
    """As `checked`, for positions in something of `below` items."""
    positions = checked(arrays, name, np.int64, length)
    if np.any((positions < 0) | (positions >= below)):
        raise ValueError(f"{name} is out of range")
    return positions


def prefixed(part: str, arrays: Arrays) -> Arrays:
    return {f"{part}.{name}": array for name, array in arrays.items()}


def under(part: str, arrays: Arrays) -> Arrays:
    """The reverse of `prefixed`."""
    prefix = f"{part}."
    return {name.removeprefix(prefix): array for name, array in arrays.items() if name.startswith(prefix)}
