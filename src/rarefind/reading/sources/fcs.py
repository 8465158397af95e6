"""The Flow Cytometry Standard, through FlowIO: a row for each event, and a column for each channel."""

import re
from collections.abc import Iterator

import polars as pl

from rarefind.extras import require
from rarefind.frames.convert import as_frame, unique_names
from rarefind.reading.file import File
from rarefind.reading.library import library_reading, rows_in_chunk
from rarefind.reading.source import ReadRequest, Source


class Fcs(Source):
    @staticmethod
    def recognises(file: File) -> bool:
        return bool(re.match(rb"FCS\d\.\d {4}", file.head))

    def chunks(self, request: ReadRequest) -> Iterator[pl.DataFrame]:
        flowio = require("flowio", extra="science", purpose="reading FCS")
        with library_reading(self.file, "FCS"):
            data = flowio.FlowData(str(self.file.path))
            events = data.as_array()  # with the file's gains and logarithmic amplification undone
        labels = zip(data.pns_labels, data.pnn_labels, strict=True)
        names = unique_names(marker.strip() or channel for marker, channel in labels)
        # In the stored precision, a cell shows no digits that were never measured.
        precision = "float32" if data.data_type == "F" else "float64"
        n_rows = rows_in_chunk(request, len(names))
        for start in range(0, max(len(events), 1), n_rows):
            channels = events[start : start + n_rows].T.astype(precision, order="C")
            yield as_frame(dict(zip(names, channels, strict=True)))
