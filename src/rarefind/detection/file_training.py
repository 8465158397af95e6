"""Train on a file of any size, in bounded memory."""

from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from rarefind.compute.progress import task
from rarefind.detection import streams
from rarefind.detection.detector import RareDetector, fit_on_sample, new_encoder
from rarefind.detection.sample import Sample, sample_batches
from rarefind.errors import InputError
from rarefind.frames.convert import find_columns
from rarefind.frames.formats import Format
from rarefind.learning.labels import (
    UNLABELED,
    ClassNames,
    class_name,
    gap_word_notes,
    spelled_labels,
    word_for_no_label,
)
from rarefind.learning.thresholds import check_threshold
from rarefind.reading.options import columns_as_written
from rarefind.reading.table import read_batches


def fit_file(detector: RareDetector, path: Path, target: str, **reading: Any) -> list[str]:
    """Fit on a file whose column `target` has the labels, or is empty in unlabelled rows; returns the reader's notes.

    Labels are text as first written, and `learning.labels` says which spellings are one class. `detector.normal` is
    respelled to match.
    """
    check_threshold(detector.alert_rate, detector.threshold)
    rng = np.random.default_rng(detector.random_state)
    labels = _LabelColumn(target)
    as_written = columns_as_written(detector.get_params())
    notes: list[str] = []
    formats: dict[str, Format] = {}

    def batches() -> Iterator[tuple[pl.DataFrame, np.ndarray]]:
        with task("Reading the table") as advance:
            for batch in read_batches(path, text=as_written, labels=target, batch_bytes=streams.BATCH_BYTES, **reading):
                notes.extend(batch.notes)
                formats.update(batch.formats)
                yield labels.split(batch.frame)
                advance(len(batch.frame))

    encoder = new_encoder(detector)
    if detector.entity is None and detector.time is None:
        sample = sample_batches(batches(), rng)
    else:  # a row's standing needs its entity's other rows, wherever they are in the file
        frames, codes = zip(*batches(), strict=True)
        whole = encoder.fit_standings(pl.concat(frames, how="diagonal_relaxed"))
        sample = sample_batches([(whole, np.concatenate(codes))], rng)
    normal = [labels.names.find(name) or class_name(name) for name in detector.normal or ()]
    no_label = word_for_no_label(labels.counts, normal)
    if normal:
        detector.set_params(normal=normal)
    fit_on_sample(detector, labels.with_classes(sample, no_label), rng, encoder)
    detector.model_.encoder.adopt_spellings(formats)
    return notes + gap_word_notes(labels.codes, no_label, normal)


class _LabelColumn:
    """A file's column of labels, read batch by batch."""

    def __init__(self, name: str) -> None:
        self.name = name
        self.names = ClassNames()
        self.codes: dict[str, int] = {}  # in order of appearance
        self.counts: Counter[str | None] = Counter()

    def split(self, frame: pl.DataFrame) -> tuple[pl.DataFrame, np.ndarray]:
        """A batch's other columns, and each row's code."""
        (column,) = find_columns(self.name, frame.columns)
        labels = spelled_labels(frame[column], self.names).alias("label")
        self.counts.update(dict(labels.value_counts().rows()))
        for label in labels.drop_nulls().unique(maintain_order=True):
            self.codes.setdefault(label, len(self.codes))
        known = pl.Series(list(self.codes), dtype=pl.String)
        codes = labels.replace_strict(known, list(self.codes.values()), default=UNLABELED, return_dtype=pl.Int64)
        return frame.drop(column), codes.to_numpy()

    def with_classes(self, sample: Sample, no_label: str | None) -> Sample:
        """The sample with its classes in sorted order, and the rows of the word `no_label` unlabelled."""
        classes = sorted(label for label in self.codes if label != no_label)
        if not classes:
            raise InputError(f'column "{self.name}" holds no label; fill in some, or label rows with `rarefind label`')
        positions = [UNLABELED if label == no_label else classes.index(label) for label in self.codes]
        return sample.with_classes(np.array(classes, object), np.array(positions))
