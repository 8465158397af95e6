"""A project's state in the words that the page, the terminal and the report share."""

from typing import TYPE_CHECKING

from rarefind.project.session import Project
from rarefind.wording import counted, percent

if TYPE_CHECKING:
    from rarefind.discovery.audit import Audit
    from rarefind.discovery.outlook import Outlook

LIKELY, UNLIKELY = 0.5, 0.15  # chances of a new class, which only choose the advice


def progress(project: Project) -> str:
    labels = [answer.label for answer in project.answers.values() if answer.label is not None]
    n_skipped = len(project.answers) - len(labels)
    given = f"{counted(len(labels), 'label')} in {counted(len({*labels}), 'class')}" if labels else "no labels yet"
    return f"{given}, {n_skipped:,} skipped" if n_skipped else given


def advice(outlook: "Outlook") -> str:
    """Whether to go on looking for new classes."""
    from rarefind.discovery.outlook import HORIZON

    if not outlook.classes:
        return "Label a few rows to see whether more classes are likely."
    chance = outlook.chance_of_new_class
    verdict = (
        "Keep looking."
        if chance >= LIKELY
        else "New classes are getting rarer."
        if chance >= UNLIKELY
        else "Little is left to discover."
    )
    odds = "over 95%" if chance > 0.95 else "under 5%" if chance < 0.05 else f"about {round(chance * 20) / 20:.0%}"
    return f"{verdict} The chance of a new class in the next {HORIZON} questions is {odds}."


def audit_result(audit: "Audit") -> str | None:
    if audit.unseen_share_bound >= 1:
        return None
    return (
        f"From {counted(audit.n_rows, 'random row')}: with 95% confidence, at most "
        f"{percent(audit.unseen_share_bound)} of the table is in classes not seen yet."
    )


def role(normal: bool, is_guessed: bool) -> str:
    return ("normal" if normal else "of interest") + " (guessed)" * is_guessed
