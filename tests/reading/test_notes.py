from rarefind.reading.table import load_table


def test_columns_that_are_read_alike_share_one_note(tmp_path):
    path = tmp_path / "export.csv"
    path.write_text("day;a;b;c;d;e\n31.01.2024;1,5;2,5;3,5;4,5;5,5\n01.02.2024;1,2;2,2;3,2;4,2;5,2\n")
    assert load_table(path).notes == [
        'column "day": read dates as day, month, year',
        'columns "a", "b", "c" and 2 more: read a decimal comma',
    ]
