from pathlib import Path

import pytest


@pytest.fixture
def fuzzer(monkeypatch):
    """Importable by its own name, here and in the child process."""
    monkeypatch.syspath_prepend(Path(__file__).parent)
    import fuzz

    return fuzz


def test_mutated_files_give_a_table_or_an_input_error(fuzzer, tmp_path):
    results = dict(fuzzer.fuzz(tmp_path, seed=0, n_cases=150))
    assert len(results) == 150
    assert {path: failure for path, failure in results.items() if failure} == {}


def test_the_fuzzer_tells_each_kind_of_failure(fuzzer):
    reader = fuzzer.Reader(read=exec)
    try:
        assert reader.failure("from rarefind.errors import InputError; raise InputError", {}) is None
        assert "ZeroDivisionError" in reader.failure("1 / 0", {})
        assert reader.failure("import os; os._exit(1)", {}) == "abort"
        reader.hang_seconds = 0.1
        assert reader.failure("import time; time.sleep(100)", {}) == "hang"
    finally:
        reader.close()
