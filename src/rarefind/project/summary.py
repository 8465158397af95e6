"""A project's state in the words that the page, the terminal and the report share."""

from collections import Counter
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from rarefind.project.records import Entry
from rarefind.project.view import ProjectView
from rarefind.wording import counted, listed, percent

if TYPE_CHECKING:
    from rarefind.discovery.goals.audit import Audit
    from rarefind.discovery.outlook import ClassSummary

MOST_AUTHORS = 20  # a large team
LOOSEST_BOUND = 0.5  # a looser one says nothing, and any goal's answers can give it by chance


def progress(project: ProjectView) -> str:
    """The labels of all the batches, and the open one's skips."""
    labels = [answer.label for answer in _labelled(project)]
    n_skipped = sum(answer.label is None for answer in project.answers.values())
    given = f"{counted(len(labels), 'label')} in {counted(len({*labels}), 'class')}" if labels else "no labels yet"
    return f"{given}, {n_skipped:,} skipped" if n_skipped else given


def authors(project: ProjectView) -> str | None:
    """Who gave how many of the labels in force, if several people did."""
    counts = Counter(answer.author for answer in _labelled(project))
    if len(counts) < 2:
        return None
    shares = (f"{author or 'an unnamed author'} {count:,}" for author, count in counts.most_common())
    return f"Labels by author: {listed(shares, most=MOST_AUTHORS)}."


def _labelled(project: ProjectView) -> list[Entry]:
    return [answer for answer in [*project.answers.values(), *project.earlier_answers] if answer.label is not None]


def size_range(found: "ClassSummary") -> str:
    """The class's number of rows, as a 90% range."""
    low, high = found.estimated_range
    if low == high:
        return f"{low:,}"
    return f"{low:,} to {high:,}"


def audit_result(audit: "Audit") -> str | None:
    sentences = []
    if audit.unseen_share_bound <= LOOSEST_BOUND:
        sentences.append(
            f"From {counted(audit.n_rows, 'random row')}: with 95% confidence, at most "
            f"{percent(audit.unseen_share_bound)} of the table is in classes not seen yet."
        )
    if audit.n_waiting:
        answers = counted(audit.n_waiting, "more Audit answer")
        sentences.append(f"The table has changed since the audit; the rest of it counts again after {answers}.")
    return " ".join(sentences) or None


def lack_of_labels(needed: Mapping[Any, int]) -> str | None:
    """`needed` has how many more labels each class needs."""
    if not needed:
        return None
    wants = listed(f'{n_more} more of "{label}"' for label, n_more in needed.items())
    return f"Some classes have too few labels for a detector to learn them: label {wants}."
