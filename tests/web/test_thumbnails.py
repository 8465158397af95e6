"""Thumbnails of real images only, from files as cameras and instruments write them."""

import io
import os
import struct
import zlib
from pathlib import Path
from unittest import mock

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import ExifTags, Image

from rarefind import InputError
from rarefind.web.thumbnails import thumbnail


def halves(width=300, height=200):
    """Black on the left and white on the right."""
    pixels = np.zeros((height, width), np.uint8)
    pixels[:, width // 2 :] = 255
    return Image.fromarray(pixels)


def shown(path, side=60):
    return Image.open(io.BytesIO(thumbnail(path.name, path.parent, side)))


def corners(image):
    grey = np.asarray(image.convert("L"))
    return [round(value / 255) for value in grey[[0, 0, -1], [0, -1, 0]]]


@pytest.mark.parametrize(
    ("name", "mode"),
    [("a.png", "1"), ("a.png", "LA"), ("a.gif", "P"), ("a.jpg", "CMYK"), ("a.bmp", "RGB"), ("a.webp", "RGB")],
)
def test_a_thumbnail_keeps_the_picture_and_its_shape(tmp_path, name, mode):
    halves().convert(mode).save(tmp_path / name)
    image = shown(tmp_path / name)
    assert image.size == (60, 40)
    assert corners(image) == [0, 1, 0]


@pytest.mark.parametrize("dtype", ["<u2", ">u2", "int32", "float32"])
def test_an_instruments_narrow_range_is_stretched(tmp_path, dtype):
    values = (900 + np.asarray(halves()) // 10.0).astype(dtype)
    if dtype == "float32":
        values[100, 100] = np.nan
    Image.fromarray(values).save(tmp_path / "a.tif")
    assert corners(shown(tmp_path / "a.tif")) == [0, 1, 0]


def test_a_flat_frame_is_black(tmp_path):
    Image.fromarray(np.full((9, 9), 700, np.uint16)).save(tmp_path / "a.tif")
    assert not np.asarray(shown(tmp_path / "a.tif")).any()


def test_a_photo_is_turned_upright_and_loses_its_metadata(tmp_path):
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = 6  # a quarter turn clockwise
    exif[ExifTags.Base.Artist] = "private"
    halves().save(tmp_path / "a.jpg", exif=exif, comment="private")
    image = shown(tmp_path / "a.jpg", side=240)
    assert image.size == (160, 240)
    assert corners(image) == [0, 0, 1]
    assert b"private" not in thumbnail("a.jpg", tmp_path, 240)


def test_a_path_may_be_absolute_or_written_on_windows(tmp_path):
    (tmp_path / "my pictures").mkdir()
    halves().save(tmp_path / "my pictures" / "a.png")
    expected = thumbnail("my pictures/a.png", tmp_path, 60)
    assert thumbnail(" my pictures\\a.png", tmp_path, 60) == expected
    assert thumbnail(str(tmp_path / "my pictures" / "a.png"), Path("elsewhere"), 60) == expected


@pytest.mark.parametrize(
    "cell",
    ["https://h/a.png", " S3://h/a.png", "//h/s/a.png", "\\\\h\\s\\a.png", "/\\h/s/a.png", "\\??\\UNC\\h\\a.png"],
)
def test_an_address_is_refused_before_the_file_system_sees_it(tmp_path, cell):
    with mock.patch.object(Path, "is_file", return_value=False) as is_file, pytest.raises(InputError, match="network"):
        thumbnail(cell, tmp_path, 60)
    is_file.assert_not_called()


def test_what_is_no_image_is_not_sent(tmp_path):
    (tmp_path / "text.png").write_text("a password")
    halves().save(tmp_path / "script.png", "EPS")
    (tmp_path / "folder.png").mkdir()
    os.mkfifo(tmp_path / "pipe.png")
    for name in ("text.png", "script.png"):
        with pytest.raises(InputError, match="not an image"):
            thumbnail(name, tmp_path, 60)
    for name in ("folder.png", "pipe.png", "missing.png", "nul\0.png", ""):
        with pytest.raises(InputError, match="no such file"):
            thumbnail(name, tmp_path, 60)


@pytest.mark.parametrize("side", [9_000, 12_000, 60_000])
def test_a_small_file_that_claims_a_huge_picture_is_refused_undecoded(tmp_path, side):
    halves().save(tmp_path / "a.png")
    data = (tmp_path / "a.png").read_bytes()
    header = b"IHDR" + struct.pack(">II", side, side) + data[24:29]
    (tmp_path / "a.png").write_bytes(data[:12] + header + struct.pack(">I", zlib.crc32(header)) + data[33:])
    with pytest.raises(InputError, match="too large"):
        thumbnail("a.png", tmp_path, 60)


@settings(derandomize=True, deadline=None, max_examples=100)
@given(st.sampled_from(["PNG", "JPEG", "GIF", "BMP", "WEBP"]), st.floats(0, 1), st.binary(max_size=4), st.booleans())
def test_a_damaged_file_gives_a_picture_or_a_message(tmp_path_factory, kind, share, junk, is_cut):
    file = io.BytesIO()
    halves(30, 20).save(file, kind)
    data = file.getvalue()
    at = int(share * len(data))
    path = tmp_path_factory.getbasetemp() / "damaged.png"
    path.write_bytes(data[:at] + junk + (b"" if is_cut else data[at + len(junk) :]))
    try:
        assert max(shown(path, side=16).size) <= 16
    except InputError as error:
        assert str(error) in ("the image is damaged", "not an image that can be shown", "too large to show")  # noqa: PT017
