"""Take the latest batch back, in one transaction. No table is read, so this works whatever was wrong with the batch."""

from pathlib import Path
from typing import NamedTuple

from rarefind.errors import InputError
from rarefind.project.batches import ENTITIES, Batch, setting_name, stored_batches, tail_name
from rarefind.project.history import History, is_answer_in
from rarefind.project.offers import parsed_offer
from rarefind.project.records import Entry, KeptRow
from rarefind.project.store import Store
from rarefind.wording import counted


class Removal(NamedTuple):
    removed: Batch
    latest: Batch
    n_answers: int  # the labels and notes that went with it


def remove_latest_batch(path: Path, *, force: bool = False) -> Removal:
    """A batch that has labels or notes goes only with `force`. The classes' names and roles, and the options, stay."""
    store = Store(path)
    store.hold()
    batches = stored_batches(store.settings())
    if len(batches) < 2:
        raise InputError(f"{path} has only its first batch; to start again, delete that file, which holds the labels")
    batch = batches[-1]
    entries = store.entries()
    n_answers = _n_answers(History(entries), batch)
    if n_answers and not force:
        raise InputError(
            f"batch {batch.number}, {batch.name}, has {counted(n_answers, 'answer')} that would go with it. Keep a "
            f"copy with `rarefind export {path} -o labels.csv`, and then repeat this with --force. Nothing was changed"
        )
    removal = Entry("remove", batch=batch.number)
    store.append([removal])
    store.remember({setting_name(batch.number): None})
    store.remember({setting_name(batch.number + 1): None}, are_new=True)  # which fails if one is added meanwhile
    _erase_rows(store, batch, entries, History([*entries, removal]))
    asked = {key for key, offer in store.offers().items() if parsed_offer(offer)[1].batch == batch.number}
    store.withdraw(asked)
    store.release(hold.holder for hold in store.holds() if asked & hold.rows.keys())
    store.save()
    return Removal(batch, batches[-2], n_answers)


def _n_answers(history: History, batch: Batch) -> int:
    answers = [*history.answers.values()]
    answers += [opinion for opinions in history.second_opinions.values() for opinion in opinions.values()]
    return sum(answer.batch == batch.number for answer in answers if answer.label or answer.note)


def _erase_rows(store: Store, batch: Batch, entries: list[Entry], remaining: History) -> None:
    """Its sample, its entities' rows and its answered rows' cells, since the wrong file may have been a private one."""
    store.keep_frame(batch.sample_name, b"")
    if state := store.settings().get(ENTITIES):
        for name in (tail_name(batch.number), "standings"):
            store.keep_frame(name, b"")
            state["frames"].pop(name, None)
        store.remember({ENTITIES: state})
    keys = {entry.key for entry in entries if is_answer_in(entry, batch.number)}
    keys -= {entry.key for action in remaining.actions.values() for entry in action if entry.kind != "forget"}
    store.keep(KeptRow(key, cells="{}") for key in keys if key)
