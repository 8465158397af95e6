"""The search in one text column: farthest-first (Gonzalez, 1985) among its distinct texts.

A text's gap counts for less if the nearest answer is of a class that has already come up in many wordings. So the
search leaves a message alone once its variants have proved to be parameters, and stays near the rarer classes.
"""

import numpy as np

from rarefind.discovery.coverage import Coverage
from rarefind.discovery.pool import Pool
from rarefind.discovery.strategies.outlying import remoteness
from rarefind.discovery.strategies.protocol import PENDING, Evidence
from rarefind.encoding.kinds.message import Message
from rarefind.encoding.kinds.protocol import TEXT_WEIGHT, Column
from rarefind.neighbors.gaps import sq_dist_to_nearest

CROWDING = 1.0  # the power of a class's number of labelled texts that divides a squared gap
PLAIN_GAP = 0.1 * TEXT_WEIGHT**2  # squared: about one word in ten. Nearer texts promise less, in proportion


class TextSearch:
    def __init__(self, pool: Pool, column: Column) -> None:
        self._texts = pool.texts(column)
        self._view = self._texts.view
        self._templates = None
        if isinstance(column, Message):  # a template is worth a question however many others resemble it
            self._boost = np.ones(len(self._view), np.float32)
            self._templates = pool.templates(column)[self._texts.first_point]
        else:
            self._boost = remoteness(self._view)
        self._coverage = Coverage(self._measure)
        self._was_choice: dict[bytes, bool] = {}
        self._nearest_other: dict[int, int] = {}

    def central(self) -> int:
        """A point with the text nearest to the middle of the rows."""
        center = self._texts.counts @ self._view / self._texts.counts.sum()
        text = sq_dist_to_nearest(self._view, center[None].astype(np.float32)).argmin()
        return int(self._texts.first_point[text])

    def scores(self, evidence: Evidence) -> np.ndarray:
        """For each point; 0 if its text has an answer."""
        sq_gaps, nearest = self._gaps(evidence.points)
        is_labeled = evidence.classes != PENDING
        texts = self._texts.text_of[evidence.points[is_labeled]]
        pairs = np.unique(np.column_stack([texts, evidence.classes[is_labeled]]), axis=0)
        n_wordings = np.ones(len(self._view))
        np.maximum.at(n_wordings, pairs[:, 0], np.bincount(pairs[:, 1])[pairs[:, 1]])
        return (self._boost * sq_gaps / n_wordings[nearest] ** CROWDING)[self._texts.text_of]

    def promise(self, evidence: Evidence) -> float:
        """From 1, while some text is plainly unlike those answered, down to 0 when none is left."""
        return min(float(self._gaps(evidence.points)[0].max()) / PLAIN_GAP, 1)

    def was_choice(self, points: np.ndarray) -> bool:
        """Whether this search could have asked the last of these points after the others, whatever their classes."""
        key = points.tobytes()
        if key not in self._was_choice:
            sq_gaps, nearest = self._gaps(points[:-1])
            scores = self._boost * sq_gaps
            text = self._texts.text_of[points[-1]]
            self._was_choice[key] = bool(0 < scores[text] == scores[nearest == nearest[text]].max())
        return self._was_choice[key]

    def are_fellows(self, point: int, others: np.ndarray) -> np.ndarray:
        """Whether these points would share that one's class if the text decided it.

        They have its template or, in prose, its text or the nearest one.
        """
        text = int(self._texts.text_of[point])
        texts = self._texts.text_of[others]
        if self._templates is not None:
            return self._templates[texts] == self._templates[text]
        if text not in self._nearest_other:
            sq_dist = sq_dist_to_nearest(self._view, self._view[[text]])
            sq_dist[text] = np.inf
            self._nearest_other[text] = int(sq_dist.argmin())
        return (texts == text) | (texts == self._nearest_other[text])

    def _gaps(self, points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each text's squared distance to the nearest text of these points, and which that is."""
        packed = self._coverage(points)
        return (packed >> 32).astype(np.int32).view(np.float32), packed & (2**32 - 1)

    def _measure(self, points: np.ndarray) -> np.ndarray:
        """A distance's bits rise with it. With the text's position after them, one minimum keeps both."""
        packed = np.full(len(self._view), np.iinfo(np.int64).max)
        for text in np.unique(self._texts.text_of[points]):
            bits = sq_dist_to_nearest(self._view, self._view[[text]]).view(np.int32)
            np.minimum(packed, bits.astype(np.int64) << 32 | text, out=packed)
        return packed
