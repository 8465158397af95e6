"""A project's batches side by side: each class's share of each, the new classes, and the columns that drifted.

An earlier batch is known by the project's sample of it. Its shares are estimated like the open batch's, from all of
today's labels, so a class that was only named later shows in it too. Their ranges allow for the sampling as well.
"""

import copy
from typing import NamedTuple

import numpy as np

from rarefind.detection.figures import TAILS
from rarefind.discovery.loop import Discovery
from rarefind.discovery.outlook import ClassSummary
from rarefind.discovery.pool import Pool
from rarefind.learning.labels import Label
from rarefind.project.batches import Batch
from rarefind.project.earlier import BatchRows, joined
from rarefind.project.view import ENTITY_ROLES, ProjectView
from rarefind.report.drift import Drift, drifted_columns
from rarefind.wording import listed, percent


class Share(NamedTuple):
    estimate: float
    low: float
    high: float

    @property
    def span(self) -> str:
        """The range in words."""
        low, high = (percent(share) for share in (self.low, self.high))
        return low if low == high else f"{low} to {high}"


class Timeline(NamedTuple):
    """`shares` has one for each of `batches`, which end with the open one; None where no sample was kept."""

    batches: list[Batch]
    shares: dict[Label, list[Share | None]]
    new: list[Label]  # first labelled in the open batch
    baseline: Batch | None  # the last batch before it that has a sample
    drifts: list[Drift]

    @property
    def news(self) -> list[str]:
        """Sentences on the new classes, and on those whose ranges in the baseline and in the open batch lie apart."""
        name = self.batches[-1].name
        sentences = [f"No class is new in {name} so far."]
        if self.new:
            quoted = [f'"{label}"' for label in self.new]
            sentences = [f"First labelled in {name}: {listed(quoted)}."]
        if self.baseline is None:
            return sentences
        for label, shares in self.shares.items():
            before = shares[self.batches.index(self.baseline)]
            now = shares[-1]
            if before and now and (now.low > before.high or now.high < before.low):
                verb = "rose" if now.estimate > before.estimate else "fell"
                sentences.append(f'"{label}" {verb} from about {percent(before.estimate)} to {percent(now.estimate)}.')
        return sentences

    @property
    def drift_heading(self) -> str:
        if self.baseline is None:
            return "No sample of an earlier batch was kept, so the columns cannot be compared."
        if not self.drifts:
            return f"No column has drifted since {self.baseline.name}."
        return f"Columns that have drifted since {self.baseline.name}"


def timeline(project: ProjectView, n_batches: int) -> Timeline | None:
    """Of the open batch and those just before it, `n_batches` at most. None if it is the first."""
    batches = project.batches[: project.batch.number][-n_batches:]
    if len(batches) == 1:
        return None
    sampled = [batch for batch in batches[:-1] if len(project.rows_of(batch).sample)]
    classes = project.discovery.classes
    by_batch = _earlier_shares(project, sampled)
    by_batch[project.batch.number] = {found.label: _share(found, len(project.frame)) for found in classes}
    shares = {found.label: [by_batch.get(batch.number, {}).get(found.label) for batch in batches] for found in classes}

    now = project.rows_of(project.batch)
    known = {answer.label for answer in project.history.answers.values() if answer.batch < project.batch.number}
    new: list[Label] = [found.label for found in classes if found.label in now.labels and found.label not in known]
    if not sampled:
        return Timeline(batches, shares, new, None, [])
    return Timeline(batches, shares, new, sampled[-1], _drifts(project, project.rows_of(sampled[-1]), now))


def _earlier_shares(project: ProjectView, batches: list[Batch]) -> dict[int, dict[Label, Share]]:
    """By the number of each of these batches, which have samples."""
    labels = project.discovery.labels
    if not labels or not batches:
        return {}
    open_pool = project.discovery.pool
    kept = [project.rows_of(batch) for batch in batches]
    pool = Pool(joined([open_pool.frame[list(labels)], *(rows.sample for rows in kept)]), copy.copy(open_pool.encoder))
    shares: dict[int, dict[Label, Share]] = {}
    start = len(labels)
    for batch, rows in zip(batches, kept, strict=True):
        n_sampled = len(rows.sample)
        sample = pool.with_batch(range(start, start + n_sampled))
        start += n_sampled
        shares[batch.number] = {}
        for found in Discovery(sample, labels=dict(enumerate(labels.values())), normal=[]).classes:
            n_labelled = rows.labels.count(str(found.label))
            shares[batch.number][found.label] = _of_whole(_share(found, n_sampled), n_sampled, batch, n_labelled)
    return shares


def _share(found: ClassSummary, n_rows: int) -> Share:
    return Share(*(count / n_rows for count in (found.estimated_rows, *found.estimated_range)))


def _of_whole(share: Share, n_sampled: int, batch: Batch, n_labelled: int) -> Share:
    """From a share of the sample to one of its batch, by Jeffreys' interval. The batch's own labels are certain."""
    from scipy.special import betaincinv

    estimate, low, high = share
    if n_sampled < batch.n_rows:
        hits = n_sampled * np.array([low, high])
        bounds = betaincinv(hits + 0.5, n_sampled - hits + 0.5, TAILS)
        low = min(low, bounds[0])
        high = max(high, bounds[1])
    return Share(*(max(float(value), n_labelled / batch.n_rows) for value in (estimate, low, high)))


def _drifts(project: ProjectView, before: BatchRows, now: BatchRows) -> list[Drift]:
    left_out = {*before.lacking, *project.index.ignored, project.index.id_column}
    left_out |= {column.name for column in project.columns if column.role in ("counter", *ENTITY_ROLES)}
    names = [name for name in project.frame.columns if name not in left_out]
    categorical = [column.name for column in project.columns if column.role == "category"]
    return drifted_columns(before.sample[names], now.sample[names], categorical) if names else []
