"""Make the weights that the package ships, from seeded tasks on tables that no benchmark uses.

`make benchmarks` installs what it needs.
"""

import argparse
import json
import re
from functools import partial
from itertools import islice, takewhile
from pathlib import Path

import numpy as np
from joblib import Parallel, delayed

import rarefind
from rarefind.compute.blas import serial_blas
from rarefind.discovery.goals.collect import Collector
from rarefind.discovery.outlook import HORIZON, history_signals
from rarefind.discovery.ranking.experts import Experts, shipped, stacked
from rarefind.discovery.ranking.novelty import Novelty
from rarefind.discovery.ranking.shortlist import make_shortlist
from rarefind.discovery.strategies.auto import Search
from rarefind.discovery.strategies.protocol import Evidence
from training.fitting import Question, chance_gradient, fit_experts, ranking_gradient, sample_question
from training.mixed_runs import mixed_run
from training.sizes import fit_sizes, moments
from training.tasks import any_task, apart_task, clean_task, hidden_task, long_tailed_task

MAX_LABELS = 250  # a run that is still going then is mostly waiting for luck
QUESTIONS_PER_RUN = 6  # neighbouring questions are alike, so more tasks teach more than more questions
N_DAMPED = 12  # within one batch of a run, so many candidates around each question lose the next amount of score
DAMPING = 3
COLLECTION_STEPS = 14  # in growing batches, about the 50 questions of a user's collection
TINY_TASKS = 4
OUTLOOK_MOMENTS = (3, 6, 10, 15, 22, 32, 45, 65, 90, 125, 175, 250)
WEIGHTS_FILE = Path(__file__).parents[1] / "src/rarefind/discovery/ranking/weights.json"


def starting_experts(*rules):
    names = list({name: None for rule in rules for name in rule})
    return Experts(names, np.float32([[rule.get(name, 0) for name in names] for rule in rules]), np.zeros(len(rules)))


def evidence_of(points, truth):
    names = list(dict.fromkeys(truth[points].tolist()))
    is_open = np.ones(len(truth), bool)
    is_open[points] = False
    return Evidence(np.array(points), np.array([names.index(label) for label in truth[points]]), names, is_open)


def single_row(signals, is_hit):
    return Question(signals[None], np.zeros(1), np.int8([0 if is_hit else -1]), 1)


def pool_of(table, classes):
    pool = rarefind.Discovery(table).pool
    return pool, classes[pool.first_row]


def discovery_steps(search, truth, score):
    """Run a search, yielding for each label the points before it, and its question's evidence and `score(evidence)`.

    Later questions are asked a few at a time, which keeps long runs affordable.
    """
    listed = search.novelty.shortlist.points
    rows = search.novelty.shortlist.smoothed
    points = [search.central]
    while len(points) < len(listed):
        evidence = evidence_of(points, truth)
        scores = score(evidence)
        is_open = evidence.is_open[listed]
        left = np.where(is_open, scores, -np.inf)
        for _ in range(min(1 + len(points) // 8, is_open.sum())):
            yield points, evidence, scores
            best = left.argmax()
            points = [*points, listed[best]]
            sq_dist = np.square(rows - rows[best]).sum(axis=1)
            left[np.argsort(sq_dist)[:N_DAMPED]] -= DAMPING
            left[best] = -np.inf


def discovery_run(seed, *, experts, task, signals_of, length_power):
    """Some questions of one run, evenly spread. A run weighs as its length to `length_power`."""
    rng = np.random.default_rng([seed, 1])
    pool, truth = pool_of(*task(seed))
    search = Search(pool, make_shortlist(pool))
    listed = search.novelty.shortlist.points
    steps = discovery_steps(search, truth, lambda evidence: experts.score(signals_of(search.novelty, evidence)))
    n_classes = len(set(truth[listed]))
    steps = list(takewhile(lambda step: len(step[1].names) < n_classes, islice(steps, MAX_LABELS)))
    chosen = (np.arange(QUESTIONS_PER_RUN if steps else 0) + rng.random()) * len(steps) / QUESTIONS_PER_RUN
    for step, times in zip(*np.unique(chosen.astype(int), return_counts=True), strict=True):
        _, evidence, scores = steps[step]
        signals = signals_of(search.novelty, evidence)
        is_new = ~np.isin(truth[listed], evidence.names)
        candidates = stacked(signals, list(signals)), scores, evidence.is_open[listed], is_new, truth[listed]
        yield list(signals), sample_question(rng, *candidates, times * len(steps) ** length_power)


def collection_run(seed, *, experts, best_only):
    """Collect two rare classes, each from one example and at times a few labels of other classes."""
    rng = np.random.default_rng([seed, 2])
    pool, truth = pool_of(*any_task(seed))
    collector = Collector(pool)
    sizes = np.bincount(truth)
    for wanted in rng.permutation(np.flatnonzero((sizes >= 4) & (sizes < 0.15 * len(truth))))[:2]:
        others = rng.permutation(np.flatnonzero(truth != wanted))[: rng.choice([0, 0, 5, 30])]
        points = [rng.choice(np.flatnonzero(truth == wanted)), *others]
        for step in takewhile(lambda _, points=points: len(points) < len(truth), range(COLLECTION_STEPS)):
            candidates, signals = collector.signals(evidence_of(points, truth), 0)
            scores = experts.score(signals)
            classes = truth[candidates]
            names = list(signals)
            if best_only:
                yield names, single_row(stacked(signals, names)[:, scores.argmax()], classes[scores.argmax()] == wanted)
            elif rng.random() < 0.3:
                yield names, sample_question(rng, stacked(signals, names), scores, True, classes == wanted, classes, 1)
            points += candidates[np.argsort(-scores)[: 1 + step**2 // 16]].tolist()


def outlook_run(seed):
    """Moments of a run that goes on after the last class, as a user's would, and whether a find followed."""
    pool, truth = pool_of(*any_task(seed))
    search = Search(pool, make_shortlist(pool))
    classes = []
    for points, _, _ in islice(discovery_steps(search, truth, search.scores), OUTLOOK_MOMENTS[-1] + HORIZON):
        classes = truth[points]
    for n in OUTLOOK_MOMENTS:
        if len(set(truth)) > 1 and n + HORIZON <= len(classes):
            signals = history_signals(classes[:n], len(truth))
            found = not np.isin(classes[n : n + HORIZON], classes[:n]).all()
            yield list(signals), single_row(stacked(signals, list(signals))[:, 0], found)


def size_run(seed, *, task):
    return moments(mixed_run(seed, task))


def run_to_list(run, seed):
    shipped.cache_clear()  # a worker may have read the weights before they were written anew
    with rarefind.resources(threads=1), serial_blas():
        return list(run(seed))


def gather(run, seeds):
    runs = Parallel(-1)(delayed(run_to_list)(run, seed) for seed in seeds)
    names, questions = zip(*(pair for pairs in runs for pair in pairs if pair[1]), strict=True)
    print(f"{len(questions):,} questions from {len(seeds):,} tasks", flush=True)
    return list(questions), names[0]


def train_search(experts, rounds, run, **fitting):
    """Each round adds the questions that the last round's experts run into, so they learn from their own faults."""
    questions = []
    for seeds in rounds:
        more, names = gather(partial(run, experts=experts), seeds)
        questions += more
        experts = fit_experts(questions, names, ranking_gradient, **fitting)
    return experts


def train_apart(seeds):
    """One linear expert: mixtures and networks fit these tables better, and new tables worse."""
    start = starting_experts({"gap_of_group": 1, "gap_to_classes_rank": 0.3, "tail_most": 0.3, "agreement": -1})
    rounds = [seeds(0, 800), seeds(800, 2200)]
    run = partial(discovery_run, task=apart_task, signals_of=Novelty.by_answers, length_power=0)
    return {"apart": train_search(start, rounds, run, n_experts=1, dropout=0.25, rate=0.005)}


def train_hidden(seeds):
    start = starting_experts({"jump_most": 2.5, "gap_over_radius": 1})
    rounds = [seeds(0, 1000), seeds(1000, 3000)]
    run = partial(discovery_run, task=hidden_task, signals_of=Novelty.for_hidden, length_power=0.6)
    return {"hidden": train_search(start, rounds, run, n_experts=4, epochs=25, dropout=0.04, decay=0.1)}


def train_collect(seeds):
    start = starting_experts({"plain_rank": -0.5, "relevant_rank": -0.5, "relevant_margin": 1})
    questions, names = gather(partial(collection_run, experts=start, best_only=False), seeds(10_000, 10_700))
    with_hits = [question for question in questions if question.hits.max() >= 0]
    ranking = fit_experts(with_hits, names, ranking_gradient, n_experts=3, epochs=15)
    asked, _ = gather(partial(collection_run, experts=ranking, best_only=True), seeds(11_000, 11_400))
    chance = fit_experts(asked, names, chance_gradient, n_experts=2, dropout=0, decay=0.02)
    return {"collect": ranking, "collect_chance": chance}


def train_outlook(seeds):
    questions, names = gather(outlook_run, seeds(20_000, 20_500))
    return {"outlook": fit_experts(questions, names, chance_gradient, n_experts=2, epochs=30, dropout=0, decay=0.02)}


def train_sizes(seeds):
    jobs = [(partial(size_run, task=any_task), seed) for seed in seeds(30_000, 30_260)]
    jobs += [(partial(size_run, task=long_tailed_task), seed) for seed in seeds(31_000, 31_130)]
    jobs += [(partial(size_run, task=clean_task), seed) for seed in seeds(32_000, 32_070)]
    runs = Parallel(-1)(delayed(run_to_list)(*job) for job in jobs)
    return fit_sizes([moment for run in runs for moment in run])


def write(trained):
    stored = json.loads(WEIGHTS_FILE.read_text()) | {purpose: each.to_json() for purpose, each in trained.items()}
    one_line_lists = re.sub(r"\[[^][]*\]", lambda found: json.dumps(json.loads(found[0])), json.dumps(stored, indent=1))
    WEIGHTS_FILE.write_text(f"{one_line_lists}\n")


def check(trained):
    for purpose, experts in trained.items():
        if not np.isfinite(experts.weights).all() or set(experts.names) != set(shipped(purpose).names):
            raise SystemExit(f"the weights for {purpose} are not finite, or not for the shipped signals")


def main():
    parser = argparse.ArgumentParser(prog="python -m training", description=__doc__)
    parts = {
        "apart": train_apart,
        "hidden": train_hidden,
        "collect": train_collect,
        "outlook": train_outlook,
        "sizes": train_sizes,
    }
    parser.add_argument("--only", nargs="+", choices=parts, default=parts, help="the last two use those before them")
    parser.add_argument("--tiny", action="store_true", help="run on a few tasks, and write nothing")
    arguments = parser.parse_args()
    for name in arguments.only:
        print(f"Training {name}", flush=True)
        if arguments.tiny:
            check(parts[name](lambda start, stop: range(start, start + TINY_TASKS)))
        else:
            write(parts[name](range))


if __name__ == "__main__":
    main()
