"""Learn class sizes from moments of runs whose true sizes are known.

The experts that share out the rows are fitted to the error of the sizes that follow, and not to each row's class: a
loss over rows hardly feels the stray hundredth of a claim that makes a class of three rows one of eighty.
"""

from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize

from rarefind.detection.chance_curve import FEWEST_RANKED
from rarefind.detection.survey import draw_weights
from rarefind.discovery.advice import ENOUGH_DRAWS
from rarefind.discovery.knowledge import Knowledge
from rarefind.discovery.ranking.claims import Claimant, Claims
from rarefind.discovery.ranking.experts import stacked
from rarefind.discovery.sizes import Tally, log_odds, memberships, total_signals
from rarefind.learning.answers import Answers, Offer, Told
from training.fitting import Adam, unscaled_experts
from training.generated import log_uniform
from training.mixed_runs import is_normal_class

N_EXPERTS = 3
BATCH = 4  # moments
EPOCHS = 8
PENALTY = 1e-3  # on the squared weights of standardised signals


class Moment(NamedTuple):
    knowledge: Knowledge
    claims: Claims
    sizes: np.ndarray


def knowledge_of(pool, events):
    return Knowledge(pool, Answers((), events), guess_roles=False)


def ranked_draws(rng, claimant, knowledge, classes):
    """Draws as the goal "verify" makes them, but ranked by a small forest, which costs far less than a detector."""
    pool = knowledge.pool
    is_rare = ~is_normal_class(classes)[knowledge.evidence.names]
    if is_rare.all() or not is_rare.any():
        return
    points, codes = knowledge.evidence.labeled
    scores = claimant.votes(pool.compact[points], codes, pool.compact)[:, is_rare].sum(axis=1)
    ranked = np.argsort(-scores + 1e-3 * rng.random(len(scores)))
    ranked = ranked[knowledge.evidence.is_open[ranked]]
    for _ in range(min(ENOUGH_DRAWS, len(ranked) - 1)):
        counts = pool.counts[ranked]
        ranks = np.cumsum(counts)
        chances = draw_weights(ranks, max(FEWEST_RANKED, counts[scores[ranked] > 0.5].sum()))
        chances /= chances @ counts
        drawn = rng.choice(len(ranked), p=chances * counts)
        row = int(pool.first_row[ranked[drawn]])
        yield Told(row, int(classes[row]), Offer("verify", {"chance": chances[drawn], "rank": ranks[drawn]}))
        ranked = np.delete(ranked, drawn)


def imported(rng, classes, events):
    """Labels without a record of their questions: of a run, of random rows, or a few of each class."""
    kind = rng.integers(3)
    if kind == 0:
        rows = [event.row for event in events]
    elif kind == 1:
        rows = rng.permutation(len(classes))[: int(log_uniform(rng, 1, 0.7 * len(classes)))]
    else:
        by_class = [rng.permutation(np.flatnonzero(classes == label)) for label in np.unique(classes)]
        rows = np.concatenate([members[: rng.integers(1, 12)] for members in by_class])
    return [Told(int(row), int(classes[row])) for row in rows]


def long_audit(rng, knowledge, classes):
    """Up to half of the open points, as the goal "audit" would draw them."""
    pool = knowledge.pool
    points = pool.point_of[rng.permutation(pool.n_rows)]
    points = points[knowledge.evidence.is_open[points]]
    _, firsts = np.unique(points, return_index=True)
    rows = pool.first_row[points[np.sort(firsts)]][: int(len(firsts) * log_uniform(rng, 0.03, 0.5))]
    return [Told(int(row), int(classes[row]), Offer("audit")) for row in rows]


def moments(run):
    rng = np.random.default_rng(len(run.classes))
    claimant = Claimant(run.pool)
    histories = [run.events[:stop] for stop in run.stops]
    at_end = knowledge_of(run.pool, run.events)
    draws = list(ranked_draws(rng, claimant, at_end, run.classes))
    if draws:
        histories.append(run.events + draws)
    histories.append(imported(rng, run.classes, run.events))
    if rng.random() < 0.5:
        histories.append(run.events + long_audit(rng, at_end, run.classes))
    for events in histories:
        knowledge = knowledge_of(run.pool, events)
        if knowledge.evidence.is_open.any():
            yield Moment(knowledge, claimant(knowledge), np.bincount(run.classes)[knowledge.evidence.names])


def claim_gradient(parameters, signals, moment, tally):
    """Of the log cosh of twice each size's log error, which is near the absolute error and smooth."""
    log_rates = (parameters[:, 1:] @ signals + parameters[:, :1]).reshape(N_EXPERTS, len(moment.sizes), -1)
    rates = np.exp(log_rates - log_rates.max(axis=(0, 1)))
    rates /= rates.sum(axis=(0, 1))
    chances = rates.sum(axis=0)
    weights = moment.claims.weights * tally.n_open / moment.claims.weights.sum()
    estimates = tally.known + chances @ weights
    by_chance = np.float32(np.outer(np.tanh(2 * np.log(estimates / moment.sizes)) / estimates, weights))
    slopes = (rates * (by_chance - (by_chance * chances).sum(axis=0))).reshape(N_EXPERTS, -1)
    return np.column_stack([slopes.sum(axis=1), slopes @ signals.T])


def fit_claims(all_moments):
    rng = np.random.default_rng(0)
    contested = [moment for moment in all_moments if len(moment.sizes) > 1]
    tallies = [Tally.of(moment.knowledge) for moment in contested]
    names = list(contested[0].claims.signals())
    sample = np.hstack([stacked(moment.claims.signals(), names)[:, ::97] for moment in contested])
    mean = sample.mean(axis=1)
    scale = sample.std(axis=1) + 1e-3
    parameters = np.float32(rng.normal(0, 0.1, (N_EXPERTS, len(names) + 1)))
    parameters[:, 1 + names.index("forest_log_votes")] += 1

    def gradient(index):
        signals = (stacked(contested[index].claims.signals(), names) - mean[:, None]) / scale[:, None]
        return claim_gradient(parameters, signals, contested[index], tallies[index])

    n_steps = EPOCHS * len(contested) // BATCH
    adam = Adam(parameters, n_steps=n_steps, rate=0.03, decay=0.02)
    for batch in rng.integers(len(contested), size=(n_steps, BATCH)):
        adam.step(sum(map(gradient, batch)))
    return unscaled_experts(parameters, names, mean, scale)


def fit_errors(all_moments, claim):
    """The shift and the log spread of a logistic distribution, by maximum likelihood."""
    columns = []
    errors = []
    for knowledge, claims, sizes in all_moments:
        tally = Tally.of(knowledge)
        center, signals = total_signals(knowledge, claims, memberships(claims, claim))
        columns.append(stacked(signals, list(signals)))
        errors.append(log_odds(np.clip(sizes - tally.known, 0, tally.n_open), tally.n_open) - center)
    errors = np.concatenate(errors)
    values = np.hstack(columns).T.astype(float)
    mean = values.mean(axis=0)
    scale = values.std(axis=0) + 1e-3
    design = np.column_stack([np.ones(len(values)), (values - mean) / scale])

    def loss(flat):
        shifts, log_spreads = flat.reshape(2, -1) @ design.T
        residuals = (errors - shifts) / np.exp(log_spreads)
        pull = np.tanh(residuals / 2)
        slopes = np.array([-pull / np.exp(log_spreads), 1 - pull * residuals]) @ design / len(errors)
        value = np.mean(log_spreads + 2 * np.logaddexp(residuals / 2, -residuals / 2))
        return value + PENALTY * flat @ flat, slopes.ravel() + 2 * PENALTY * flat

    fitted = minimize(loss, np.zeros(2 * design.shape[1]), jac=True, method="L-BFGS-B").x.reshape(2, 1, -1)
    return [unscaled_experts(parameters, list(signals), mean, scale) for parameters in fitted]


def fit_sizes(all_moments):
    claim = fit_claims(all_moments)
    shift, spread = fit_errors(all_moments, claim)
    return {"claim": claim, "size_shift": shift, "size_spread": spread}
