"""A project's state in the words that the page, the terminal and the report share."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from rarefind.project.view import ProjectView
from rarefind.wording import counted, listed, percent

if TYPE_CHECKING:
    from rarefind.discovery.goals.audit import Audit
    from rarefind.discovery.outlook import ClassSummary


def progress(project: ProjectView) -> str:
    labels = [answer.label for answer in project.answers.values() if answer.label is not None]
    n_skipped = len(project.answers) - len(labels)
    given = f"{counted(len(labels), 'label')} in {counted(len({*labels}), 'class')}" if labels else "no labels yet"
    return f"{given}, {n_skipped:,} skipped" if n_skipped else given


def size_range(found: "ClassSummary") -> str:
    """The class's number of rows, as a 90% range."""
    low, high = found.estimated_range
    if low == high:
        return f"{low:,}"
    return f"{low:,} to {high:,}"


def audit_result(audit: "Audit") -> str | None:
    sentences = []
    if audit.unseen_share_bound < 1:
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
