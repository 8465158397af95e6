import bz2
import gzip

import pytest

from rarefind.reading.file import File
from rarefind.reading.notes import Notes
from rarefind.reading.options import ReadOptions
from rarefind.reading.table import read_table

TABLE = b"a,b\n1,x\n2,y\n"


@pytest.mark.parametrize(
    ("content", "name"),
    [
        (bz2.compress(TABLE, 1), "table.bz2"),
        (gzip.compress(TABLE, mtime=0), "table.csv"),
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


@pytest.mark.parametrize(("city", "encoding"), [("Москва", "cp1251"), ("東京", "cp932"), ("Łeba", "cp1250")])
def test_text_that_is_taken_for_windows_1252_gets_a_warning_with_a_word(saved, city, encoding):
    path = saved(f"city,n\n{city},1\n".encode(encoding))
    misread = city.encode(encoding).decode("cp1252")
    with pytest.warns(UserWarning, match=f'Windows-1252, as in "{misread}".*set encoding='):
        read_table(path)
    assert read_table(path, encoding=encoding).rows() == [(city, 1)]
