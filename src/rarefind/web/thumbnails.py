"""Small copies of the image files that a table names. The browser gets only pixels that were decoded here."""

import io
import re
import threading
from pathlib import Path

import numpy as np
from PIL import Image, ImageOps

from rarefind.errors import InputError

FORMATS = ("PNG", "JPEG", "GIF", "BMP", "WEBP", "TIFF", "PPM")  # some of Pillow's others start another program
DEEP_MODES = ("I", "F", "I;16", "I;16B", "I;16L", "I;16N")  # grey, with more than 8 bits
LARGEST_SIDE = 1024  # pixels, which fill the row's height on a dense screen
MAX_PIXELS = 64_000_000  # decoded; about a second's work and 256 MB
MAX_FILE_BYTES = 4 * MAX_PIXELS
LOSSLESS_PIXELS = 128 * 128  # a smaller picture is shown enlarged, and JPEG's blocks would show
JPEG_QUALITY = 90
# A scheme as in https://, or a start that Windows takes for another machine: //host, or /??/UNC/host.
REMOTE = re.compile(r"[a-z][a-z0-9+.-]+://|/[/?]", re.IGNORECASE)

_decoding = threading.Semaphore(2)  # bounds the memory, however many pictures are asked for at once


def thumbnail(cell: str, folder: Path, side: int) -> bytes:
    """A PNG or JPEG of at most `side` pixels each way. A relative path starts at `folder`.

    An `InputError` says in a few words why there is none.
    """
    written = cell.strip().replace("\\", "/")
    if REMOTE.match(written):
        raise InputError("not fetched from the network")
    path = folder / written
    try:
        if not path.is_file():  # reading a pipe or a device might never end
            raise InputError("no such file")
        if path.stat().st_size > MAX_FILE_BYTES:
            raise InputError("too large to show")
        with _decoding, Image.open(path, formats=FORMATS) as image:
            return _encoded(_shrunk(image, min(max(side, 1), LARGEST_SIDE)))
    except InputError:
        raise
    except PermissionError:
        raise InputError("no permission to read it") from None
    except Image.UnidentifiedImageError:
        raise InputError("not an image that can be shown") from None
    except (Image.DecompressionBombError, Image.DecompressionBombWarning):
        raise InputError("too large to show") from None
    except Exception as error:  # Pillow's decoders raise errors of many types
        raise InputError("the image is damaged") from error


def _shrunk(image: Image.Image, side: int) -> Image.Image:
    image.draft(None, (side, side))  # a JPEG can be decoded at a fraction of its size
    if image.width * image.height > MAX_PIXELS:
        raise InputError("too large to show")
    if image.mode in DEEP_MODES:
        image = image.convert("F")
    else:
        image = image.convert("RGBA" if image.has_transparency_data else "RGB")
    image.thumbnail((side, side))
    image = ImageOps.exif_transpose(image)
    return _stretched(image) if image.mode == "F" else image


def _stretched(image: Image.Image) -> Image.Image:
    """From black at the least value to white at the greatest, since an instrument uses little of its range."""
    values = np.ma.masked_invalid(np.asarray(image, np.float64))
    shares = (values - values.min()) / (values.max() - values.min())
    return Image.fromarray(np.rint(255 * shares.filled(0)).astype(np.uint8))


def _encoded(image: Image.Image) -> bytes:
    file = io.BytesIO()
    image.info.clear()
    if image.mode == "RGBA" or image.width * image.height <= LOSSLESS_PIXELS:
        image.save(file, "PNG", compress_level=1)
    else:
        image.save(file, "JPEG", quality=JPEG_QUALITY)
    return file.getvalue()
