"""A discovery as a notebook shows it. Estimates would take a pass over the table, so it only says how to get them."""

from rarefind.discovery.knowledge import Knowledge
from rarefind.learning.descriptions import role
from rarefind.learning.html_form import html_form
from rarefind.wording import counted


def discovery_html(knowledge: Knowledge) -> str:
    answers = knowledge.answers
    title = f"Discovery on {counted(knowledge.pool.n_rows, 'row')}: {counted(len(answers.labels), 'label')}"
    if answers.skipped:
        title += f", {len(answers.skipped):,} skipped"
    classes = [["Class", "Role", "Labels"]]
    for label in answers.classes:
        its_role = role(knowledge.is_normal(label), knowledge.is_guessed(label))
        classes.append([str(label), its_role, f"{answers.counts[label]:,}"])
    if answers.labels:
        hint = "advice() says what to do next, and outlook() estimates each class's size and what is left to find."
    else:
        hint = "ask() gives the rows to look at, explain(row) says why, and tell(row, label) takes the answer."
    return html_form(title, [hint], classes, knowledge.pool.encoder.columns_)
