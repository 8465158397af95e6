"""Rows as the page gets them: pictures, long texts, vectors, and the short form for lists."""

import io

import numpy as np
import polars as pl
import pytest
from PIL import Image
from workbench import saved, sensors

import rarefind
from rarefind import InputError
from rarefind.frames.text import as_text
from rarefind.project.opening import load_project
from rarefind.web.cells import page_cells, short_cell
from rarefind.web.row_view import RowViews


def with_photos(frame, folder):
    """A table in `folder` whose row i names a picture that is i + 1 pixels wide."""
    (folder / "photos").mkdir(parents=True)
    for row in range(len(frame)):
        Image.new("RGB", (row + 1, len(folder.name))).save(folder / "photos" / f"{row}.png")
    return saved(frame.with_columns(photo=pl.format("photos/{}.png", pl.int_range(pl.len()))), folder)


def size_of(views, cell):
    return Image.open(io.BytesIO(views.picture(cell["picture"]["row"] - 1, cell["picture"]["column"], 500))).size


@pytest.mark.parametrize("roles", [{}, {"id": "photo"}, {"ignore": ["photo"]}])
def test_pictures_come_first_from_the_tables_folder_whatever_their_role(tmp_path, roles):
    table = with_photos(sensors(40), tmp_path / "in")
    views = RowViews(load_project(table, tmp_path / "elsewhere.rarefind", roles=roles))
    assert size_of(views, views.row(6)["columns"][0]["value"]) == (7, 2)
    assert [size_of(views, brief["cells"][0]["value"]) for brief in views.briefs([3, 0])] == [(4, 2), (1, 2)]
    for row, column in [(40, 0), (-1, 0), (0, 1), (0, -1)]:
        with pytest.raises(InputError):
            views.picture(row, column, 100)


def test_a_label_of_an_earlier_batch_has_its_own_picture_though_the_path_is_the_same(tmp_path):
    project = rarefind.Project(tmp_path / "a.rarefind", with_photos(sensors(40), tmp_path / "may"))
    project.tell(9, "odd")
    project.add(with_photos(sensors(40, seed=1), tmp_path / "june"))
    views = RowViews(project.view)
    question = views.row(9)
    assert question["closest"] == {"row": 10, "batch": "sensors.csv", "label": "odd"}
    assert size_of(views, question["columns"][0]["value"]) == (10, len("june"))
    assert size_of(views, question["columns"][0]["closest"]) == (10, len("may"))


def test_a_list_has_the_category_that_its_rows_share_among_many_numbers(tmp_path):
    numbers = pl.DataFrame(np.random.default_rng(0).laplace(size=(600, 20)))
    shops = pl.Series("shop", ["kiosk"] * 12 + ["mall", "web"] * 294)
    views = RowViews(rarefind.Project(tmp_path / "a.rarefind", numbers.with_columns(shops)).view)
    assert views.briefs(range(12))[0]["cells"][0] == {"name": "shop", "value": {"text": "kiosk"}}


def test_a_row_has_all_of_a_text_and_a_vector_and_a_list_has_their_short_forms(tmp_path):
    rng = np.random.default_rng(0)
    texts = [" ".join(rng.choice(["late", "parcel", "box", "thanks", "the", "was"], 9)) for _ in range(60)]
    texts[0] = "the parcel was late " * 400 + "exploded"
    spectra = rng.normal(size=(60, 1000))
    spectra[0, 501] = -50
    views = RowViews(rarefind.Project(tmp_path / "a.rarefind", pl.DataFrame({"text": texts, "spectrum": spectra})).view)
    whole = {column["name"]: column for column in views.row(0)["columns"]}
    assert "".join(part["text"] for part in whole["text"]["parts"]) == texts[0]
    assert "exploded" in [part["text"] for part in whole["text"]["parts"] if part["mark"]]
    assert whole["spectrum"]["value"] == {"vector": spectra[0].tolist()}
    text, spectrum = (cell["value"] for cell in views.briefs([0])[0]["cells"])
    assert text["text"] == texts[0][:399] + "…"
    assert (len(spectrum["vector"]), min(spectrum["vector"])) == (128, -50)


@pytest.mark.parametrize(
    ("value", "expected"),
    [
        (0.1 + 0.2, {"text": "0.3", "exact": "0.30000000000000004"}),
        (1234567.89, {"text": "1234567.89", "exact": "1234567.89"}),
        (1700000000123.25, {"text": "1700000000123", "exact": "1700000000123.25"}),
        (-1e-9 / 3, {"text": "-3.33333e-10", "exact": "-3.3333333333333337e-10"}),
        (1e30 / 3, {"text": "3.33333e+29", "exact": "3.333333333333333e+29"}),
        ([1 / 3, None, 2.0], {"text": "[0.333333, nan, 2]"}),
        ([1.0, np.nan, 3.0, np.inf, None], {"vector": [1.0, None, 3.0, None, None]}),
        ([np.nan] * 9, {"text": "[nan, nan, nan, nan, nan, nan, nan, nan and 1 more]"}),
    ],
)
def test_numbers_are_rounded_for_reading_and_a_vector_may_have_gaps(value, expected):
    cells = pl.Series([value])
    [shown] = page_cells(cells, as_text(cells).to_list())
    assert shown == short_cell(shown) == expected


def test_cells_show_as_the_file_has_them(tmp_path):
    cells = {"price": "$1,234,567.50", "share": "12%", "day": "13/04/2024", "level": "<0.5", "photo": "0.png"}
    others = [[f"${row}.10", f"{row}%", f"{row}/05/2024", str(row * row), f"{row}.png"] for row in range(1, 29)]
    frame = pl.DataFrame([list(cells.values()), *others], list(cells), orient="row")
    project = load_project(saved(frame, tmp_path))
    assert project.frame.row(0)[:2] == (1234567.5, 0.12)
    shown = {column["name"]: column["value"] for column in RowViews(project).row(0)["columns"]}
    assert {name: value["text"] for name, value in shown.items()} == cells
    assert "picture" in shown["photo"]
