"""A column of image files is recognised by its text alone, and gives no features."""

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_array_equal

from rarefind.encoding.encoder import Encoder

N_ROWS = 120
SIZES = np.random.default_rng(0).normal(size=N_ROWS)


def table(pattern):
    kinds = ["cracked" if row % 10 == 0 else "whole" for row in range(N_ROWS)]
    cells = [pattern.format(kind=kind, row=row, plate=row // 30) for row, kind in enumerate(kinds)]
    return pl.DataFrame({"file": cells, "size": SIZES})


@pytest.mark.parametrize(
    "pattern",
    [
        "{kind}/{row}.png",
        "/data/{kind} parts/Screenshot {row} at 10.15.00.JPG ",
        "C:\\My Pictures\\{kind}\\{row}.tiff",
        "\\\\server\\share\\{kind}\\{row}.jpeg",
        "https://example.org/{kind}/{row}.webp?width=200",
        "{kind}/2024-05-01T10:15:{row}.jpg",
        "{kind}/plate{plate}.tif",  # many rows on one picture
    ],
)
@pytest.mark.parametrize("dtype", [pl.String, pl.Categorical])
def test_paths_are_not_features_even_after_saving(pattern, dtype):
    frame = table(pattern).cast({"file": dtype})
    encoder = Encoder.from_dict(Encoder().fit(frame).to_dict())
    assert encoder.columns_[0].role == "image"
    assert_array_equal(encoder.transform(frame), Encoder().fit_transform(frame.drop("file")))
    assert encoder.id_column_ == ("file" if "{row}" in pattern else None)


@pytest.mark.parametrize(
    "pattern",
    [
        "GET /{kind}/{row}.png",
        "10:15:00 resized {kind} picture {row}.png",
        "error: cannot open {kind}{row}.jpg",
        "{kind}/{plate}.png.html",
    ],
)
def test_lines_that_mention_an_image_stay_features(pattern):
    assert Encoder().fit(table(pattern)).columns_[0].is_used


def test_addresses_of_which_only_some_are_images_stay_features():
    visits = pl.DataFrame({"page": ["/logo.png", "/index.html", "/cart.png"] * 150})
    assert Encoder().fit(visits).columns_[0].role == "category"


@pytest.mark.parametrize("gap", [None, "", "N/A"])
def test_of_a_column_with_gaps_only_the_gaps_count(gap):
    frame = table("{kind}/{row}.png").with_columns(file=pl.when(pl.col("size") > 1).then("file").otherwise(pl.lit(gap)))
    features = Encoder().fit(frame).features_
    assert [feature.kind for feature in features if feature.column == "file"] == ["gap"]


def test_the_user_can_keep_the_paths_as_categories():
    assert Encoder(categorical=["file"]).fit(table("{kind}.png")).columns_[0].is_used
