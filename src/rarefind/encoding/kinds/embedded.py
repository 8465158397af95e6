"""Prose, read by its meaning: as the vector that a text model gives it."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Self

import numpy as np
import polars as pl

from rarefind.encoding.candidates import Candidate
from rarefind.encoding.kinds.protocol import Column
from rarefind.encoding.kinds.text import Text
from rarefind.encoding.text_model import NETWORK_FILES, TOKENIZER_FILE, TextModel, reopen_model
from rarefind.encoding.vector_cache import cached_vectors


@dataclass
class EmbeddedText(Text):
    """`files` has the SHA-256 of each of the model's files. The counts of terms serve only the explanations."""

    roles = ("embedded text",)

    model: str = ""
    revision: str = ""
    files: dict[str, str] = field(default_factory=dict)

    def __post_init__(self) -> None:
        self.cache: Path | None = None  # no field, since a model file is not to name it

    @classmethod
    def recognize(cls, candidate: Candidate) -> Column | None:
        """Never: a column is embedded only at the user's request."""
        return None

    @classmethod
    def instead_of(cls, text: Text, model: TextModel, cache: str | Path | None) -> Self:
        column = cls(
            text.name,
            cls.roles[0],
            f"prose, read by {model.name}",
            gap_share=text.gap_share,
            n_gaps=text.n_gaps,
            width=model.width,
            n_texts=text.n_texts,
            digests=text.digests,
            counts=text.counts,
            model=model.name,
            revision=model.revision,
            files=model.files,
        )
        if cache is not None:
            column.cache = Path(cache)
        return column

    def vectors(self, plain: pl.Series) -> np.ndarray:
        model = reopen_model(self.model, self.revision, self.files, self.width)
        return cached_vectors(model, plain.to_list(), self.cache)

    def validate(self) -> None:
        super().validate()
        if not self.model or not any(set(self.files) == {TOKENIZER_FILE, network} for network in NETWORK_FILES):
            raise ValueError("the text model is not named")
