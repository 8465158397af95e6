import bz2
import gzip

import pytest

from rarefind.reading.file import File
from rarefind.reading.notes import Notes
from rarefind.reading.options import ReadOptions
from rarefind.reading.table import load_table, read_table

TABLE = b"a,b\n1,x\n2,y\n"


@pytest.mark.parametrize(
    ("content", "name"),
    [
        (bz2.compress(TABLE, 1), "table.bz2"),
        (gzip.compress(TABLE), "table.csv"),
        (TABLE, "table.csv.gz"),
        (TABLE, "table.json"),
    ],
)
def test_the_content_decides_whatever_the_name(saved, content, name):
    assert read_table(saved(content, name)).rows() == [(1, "x"), (2, "y")]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16", "utf-16-be"])
def test_no_size_of_block_cuts_a_character_or_a_line_end(saved, encoding):
    text = "ab,😀😀\r\n上Ċ,ü\r\nx,😀\r\n"
    mark = "\ufeff" if encoding == "utf-16-be" else ""
    file = File(saved((mark + text).encode(encoding)), ReadOptions())
    for size in range(1, 30):
        blocks = list(file.blocks([size] * 99, Notes()))
        assert b"".join(blocks).decode() == text
        assert all(block.endswith(b"\r\n") for block in blocks)


def test_windows_1252_is_reported_as_a_guess(saved):
    path = saved("city,n\nМосква,1\n".encode("cp1251"))
    assert "Windows-1252" in load_table(path).notes[0]
    frame, notes = load_table(path, encoding="cp1251")
    assert (frame.rows(), notes) == ([("Москва", 1)], [])
