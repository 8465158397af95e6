"""Prose: rare intents among short requests, read by their words and by a text model.

With `--data`, the corpora are the files in its folder `text/`, with the columns `text` and `label`. Without it, there
is one generated corpus, whose words mean nothing. The part `by_meaning` downloads the default text model, and `speed`
compares with sentence-transformers if that is installed; the tiny size skips both.
"""

import importlib.util
import string
from itertools import islice
from typing import NamedTuple

import numpy as np
import pandas as pd
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import f1_score, roc_auc_score
from sklearn.preprocessing import normalize

import rarefind
from benchmarks.harness import answer, cpu_seconds, geometric_mean, table_of
from benchmarks.peers import farthest_first
from benchmarks.public_tables import own_tables
from rarefind.encoding.encoder import Encoder
from rarefind.encoding.text_model import DEFAULT_MODEL, open_model

N_COMMON = 14
RARE_SIZES = (12, 10, 8, 6, 5, 4)
N_UNSEEN = 3
HELD_OUT_SHARE = 0.125
N_NOISE_COLUMNS = 10


def generated_corpus(n_each):
    """Each of 40 intents favours a few words, and all share the commonest ones."""
    rng = np.random.default_rng(0)
    words = np.array(["".join(rng.choice(list(string.ascii_lowercase), 6)) for _ in range(600)])
    own_words = rng.choice(words, (40, 8))
    intents = np.repeat(np.arange(len(own_words)), n_each)
    texts = [" ".join([*rng.choice(own_words[intent], 3), *words[rng.zipf(1.3, 6) % len(words)]]) for intent in intents]
    return pd.DataFrame({"text": texts}), intents


def corpora(settings):
    readers = own_tables(settings, "text") or {"generated": lambda: generated_corpus(settings.count(150, tiny=25))}
    for name in settings.some(readers):
        frame, labels = readers[name]()
        yield name, frame[["text"]], pd.factorize(labels)[0]


class Task(NamedTuple):
    pool: np.ndarray  # rows
    later: np.ndarray
    rare: np.ndarray  # intents
    unseen: np.ndarray


def draw_task(y, seed):
    rng = np.random.default_rng(seed)
    intents = rng.permutation(np.unique(y))
    common, rare, unseen, _ = np.split(intents, np.cumsum([N_COMMON, len(RARE_SIZES), N_UNSEEN]))
    held_out, rest = np.split(rng.permutation(len(y)), [int(HELD_OUT_SHARE * len(y))])
    thinned = [rest[y[rest] == intent][:size] for intent, size in zip(rare, RARE_SIZES, strict=True)]
    pool = rng.permutation(np.concatenate([rest[np.isin(y[rest], common)], *thinned]))
    return Task(pool, held_out[np.isin(y[held_out], [*common, *rare, *unseen])], rare, unseen)


def questions(discovery, y):
    while len(rows := discovery.ask()):
        discovery.tell(rows[0], y[rows[0]])
        yield rows[0]


def labels_to_typical(rows, y, wanted, most):
    """The geometric mean of the questions at which the wanted classes first come up."""
    found_at = {}
    for n_asked, row in enumerate(islice(rows, most), start=1):
        if y[row] in wanted:
            found_at.setdefault(y[row], n_asked)
        if len(found_at) == len(wanted):
            break
    return geometric_mean([found_at.get(label, most) for label in wanted])


def peer_features(pool, later, embed):
    if embed:
        encoder = Encoder(embed=True).fit(pool)
        is_entry = [feature.kind != "gap" for feature in encoder.features_]
        return [normalize(encoder.transform(frame)[:, is_entry]) for frame in (pool, later)]
    words = TfidfVectorizer(dtype=np.float32).fit(pool["text"])
    return [words.transform(frame["text"]).toarray() for frame in (pool, later)]


def job(frame, y, seed, settings, embed):
    task = draw_task(y, seed)
    pool = frame.iloc[task.pool]
    later = frame.iloc[task.later]
    truth = y[task.pool]
    most = settings.count(600, tiny=30)
    values, later_values = peer_features(pool, later, embed)
    discovery = rarefind.Discovery(pool, embed=embed, normal=np.setdiff1d(truth, task.rare), random_state=seed)
    figures = {
        "labels": labels_to_typical(questions(discovery, truth), truth, task.rare, most),
        "labels, peer": labels_to_typical(farthest_first(values), truth, task.rare, most),
    }
    discovery.clear()
    answer(discovery, truth, settings.count(100, tiny=25), goal="discover")
    answer(discovery, truth, settings.count(50, tiny=2), goal="refine")
    discovery.mark(discovery.classes[-1].label, normal=False)  # in case that no rare intent has come up
    detector = discovery.detector()
    asked = list(discovery.labels)
    peer = LogisticRegression(C=100, class_weight="balanced", max_iter=1000).fit(values[asked], truth[asked])
    is_unseen = np.isin(y[task.later], task.unseen)
    known = y[task.later][~is_unseen]
    return figures | {
        "macro-F1": f1_score(known, detector.predict(later)[~is_unseen], average="macro"),
        "macro-F1, peer": f1_score(known, peer.predict(later_values)[~is_unseen], average="macro"),
        "novelty AUC": roc_auc_score(is_unseen, detector.novelty(later)),
        "novelty AUC, peer": roc_auc_score(is_unseen, -peer.predict_proba(later_values).max(axis=1)),
    }


def jobs(settings, embed):
    results = {}
    for name, frame, y in corpora(settings):
        runs = pd.DataFrame(job(frame, y, seed, settings, embed) for seed in range(settings.count(6)))
        results[name] = runs.mean().to_dict() | geometric_mean(runs.filter(like="labels")).to_dict()
    return table_of(results, "corpus")


def by_words(settings):
    """Labels to a typical one of 6 rare intents (4 to 12 texts) among 14 common ones; then a detector on 150 labels.

    Macro-F1 is on held-out texts, and the AUC tells 3 unseen intents from them; 6 draws. The peer asks farthest-first
    (CoreSet) and fits a logistic regression to rarefind's labels, both on TF-IDF.
    """
    yield jobs(settings, embed=False)


def by_meaning(settings):
    """The same with `embed=True`. The peer gets the same embeddings."""
    if settings.size != "tiny":
        yield jobs(settings, embed=True)


def other_columns(settings):
    """Labels to a typical rare intent with ten columns of noise beside the text; 12 draws."""
    results = {}
    for name, frame, y in corpora(settings):
        runs = []
        for seed in range(settings.count(12)):
            task = draw_task(y, seed)
            alone = frame.iloc[task.pool].reset_index(drop=True)
            noise = pd.DataFrame(np.random.default_rng(seed).normal(size=(len(alone), N_NOISE_COLUMNS)))
            truth = y[task.pool]
            tables = (alone, alone.join(noise.add_prefix("noise ")))
            orders = [questions(rarefind.Discovery(table), truth) for table in tables]
            runs.append([labels_to_typical(rows, truth, task.rare, settings.count(600, tiny=30)) for rows in orders])
        results[name] = dict(zip(("text alone", "with noise"), geometric_mean(runs), strict=True))
    yield table_of(results, "corpus")


def speed(settings):
    """Texts embedded in a second of one core: 600 requests, and 50 paragraphs of 12 requests each."""
    if settings.size == "tiny":
        return
    model = open_model(DEFAULT_MODEL)
    methods = {"rarefind": lambda texts: [model.vector(text) for text in texts]}
    if importlib.util.find_spec("sentence_transformers"):
        from sentence_transformers import SentenceTransformer

        methods["sentence-transformers"] = SentenceTransformer("all-MiniLM-L6-v2", device="cpu").encode
    _, frame, _ = next(corpora(settings))
    requests = frame["text"].sample(600, replace=True, random_state=0).to_list()
    samples = {"requests": requests, "paragraphs": [" ".join(requests[start::50]) for start in range(50)]}
    rates = {
        name: {kind: len(texts) / cpu_seconds(method, texts, repeats=1) for kind, texts in samples.items()}
        for name, method in methods.items()
    }
    yield table_of(rates, "texts a second")


PARTS = [by_words, by_meaning, other_columns, speed]
