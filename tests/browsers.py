"""The programs that tests of the page need."""

import os

import pytest


def needed(path, program):
    """The path, if the program was found. Otherwise the test is skipped, or fails under RAREFIND_REQUIRE_BROWSER."""
    if path:
        return path
    reason = f"there is no {program}, so this is not tested"
    if os.environ.get("RAREFIND_REQUIRE_BROWSER"):
        pytest.fail(reason)
    pytest.skip(reason)
