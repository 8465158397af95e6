"""Which classes are normal, and which are of interest.

A missed alert is worse than an extra one, so a class is of interest until its name, or firm evidence that it is the
bulk of the table, says otherwise. An estimate of its size is not such evidence: ten labels of a rare class that
overlaps the bulk are nearer to most rows than the few labels that discovery leaves inside the bulk.

The thresholds were set on 28 public tables, with labels from discovering, from collecting, at random, and of rare
classes alone. Of the classes under 3% they call next to none normal after discovering, and one or two in a hundred
where only rare classes have labels.
"""

import re
from collections.abc import Sequence

import numpy as np

from rarefind.learning.labels import UNLABELED, Label, name_key
from rarefind.neighbors.exact import nearest_neighbors

COMMON_SHARE = 0.15  # tables that people call imbalanced have up to an eighth of their rows in the rare class
COMPARED_ROWS = 2000  # unlabelled ones, which give a share to within about 0.02
COMPARED_LABELS = 500  # of a class; more would only shorten the steps between them
CENTRAL = 0.003  # the share of rows nearest the centre, where discovery asks its first question
CENTRAL_REACH = 0.3  # of the rows lie within the reach of a common class, unlike that of a tight group at the centre
# A class claims the rows that are nearer to its labels than to another's. The central row may be of a rare class, so
# its class has to claim most rows, or a fair share even without that label.
MAJORITY_CLAIM = 0.6
CLAIM_WITHOUT_CENTER = 0.2
# Labels that were drawn at random have no central one. The bulk then has many of them and most, or else its labels
# pass for a sample of the table: their mean is off the table's by no more than MEAN_ERRORS squared standard errors.
MANY_LABELS = 15
MOST_LABELS = 0.7
FEWEST_SAMPLED = 8  # with fewer, the standard error would hide any difference
MEAN_ERRORS = 2.0
SPREAD_RATIO = 1.4  # a dozen rows give a table's variance to within about this
MAPPED_LABELS = 80  # from about this many by discovery, the largest claim is within a few points of the class's share
USUAL_STEP = 0.75  # the quantile of the steps between a class's labels that counts as its reach

_NORMAL_NAME = re.compile(
    r"(normal|benign|legitimate|legit|genuine|harmless)\b.*"
    r"|ok|okay|good|fine|clean|healthy|nominal|usual|ordinary|background|inlier|ham|valid|pass(ed)?"
)
_ALARMING_NAME = re.compile(
    r"\b(fraud\w*|malicious|malware|attack\w*|intrusion|anomal\w+|abnormal|outlier|suspicious|spam|scam|phishing"
    r"|fault\w*|fail\w*|error|defect\w*|bad|malignant)\b"
)
_NEGATION = re.compile(r"(no|non|not)( an?)? ")


def normal_classes(classes: Sequence[Label], codes: np.ndarray, view: np.ndarray, weights: np.ndarray) -> list[Label]:
    """The normal classes. There may be none if some rows are unlabelled, and those then stand for a normal class.

    Parameters
    ----------
    classes : list of labels
    codes : ndarray of shape (n_rows,)
        Each row's position in `classes`, or UNLABELED.
    view : ndarray of shape (n_rows, n_features)
        The rows in the robust view.
    weights : ndarray of shape (n_rows,)
        How many of the table's rows each one stands for.

    Examples
    --------
    >>> normal_classes(["web", "mail", "scan"], np.arange(3), np.eye(3), np.array([600, 380, 20]))
    ['web', 'mail']
    >>> normal_classes(["Malicious", "Benign"], np.arange(2), np.eye(2), np.array([900, 100]))
    ['Benign']
    """
    said = [_said_by_name(label) for label in classes]
    if "normal" in said:
        return [label for label, role in zip(classes, said, strict=True) if role == "normal"]

    is_labeled = codes != UNLABELED
    shares = np.bincount(codes[is_labeled], weights[is_labeled], len(classes)) / weights.sum()
    is_normal = shares >= COMMON_SHARE
    if is_labeled.any() and not is_labeled.all():
        shares, is_normal = _judge_with_pool(shares, codes, view, weights)
    is_alarming = np.array(said) == "alarming"
    is_normal &= ~is_alarming

    # A detector needs something on each side.
    lacks_normal = is_labeled.all() and not is_normal.any()
    lacks_interest = len(classes) > 1 and is_normal.all()
    if classes and (lacks_normal or lacks_interest):
        return [classes[np.lexsort([-shares, is_alarming])[0]]]
    return [label for label, normal in zip(classes, is_normal, strict=True) if normal]


def _said_by_name(label: Label) -> str:
    """Either "normal", "alarming" or nothing. True, yes and 1 say nothing, since the column may be `is_valid`."""
    name = re.sub(r"[\W_]+", " ", name_key(label)).strip()
    negation = _NEGATION.match(name)
    if negation:
        name = name[negation.end() :]
    if _ALARMING_NAME.search(name):
        return "normal" if negation and _ALARMING_NAME.fullmatch(name) else "alarming"
    if _NORMAL_NAME.fullmatch(name):
        return "alarming" if negation else "normal"
    return ""


def _judge_with_pool(
    labeled_shares: np.ndarray, codes: np.ndarray, view: np.ndarray, weights: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """For each class, the share of the table that is nearest to its labels, and whether it is firmly common."""
    rng = np.random.default_rng(0)
    unlabeled = np.flatnonzero(codes == UNLABELED)
    compared = rng.permutation(unlabeled)[:COMPARED_ROWS]
    pool = view[compared]
    pool_weights = weights[compared] / weights[compared].sum()
    pool_share = weights[unlabeled].sum() / weights.sum()

    present = np.flatnonzero(labeled_shares)
    examples = [view[rng.permutation(np.flatnonzero(codes == code))[:COMPARED_LABELS]] for code in present]
    sq_gaps = np.array([_sq_gaps(rows, pool) for rows in examples])
    nearest = sq_gaps.argmin(axis=0)
    center = view.mean(axis=0)
    sq_radii = np.square(pool - center).sum(axis=1)
    n_labels = np.bincount(codes[codes != UNLABELED])

    claims = np.zeros(len(labeled_shares))
    is_common = np.zeros(len(labeled_shares), bool)
    for position, (code, rows) in enumerate(zip(present, examples, strict=True)):
        claims[code] = labeled_shares[code] + pool_share * pool_weights[nearest == position].sum()
        copies = pool_share * pool_weights[sq_gaps[position] == 0].sum()
        if labeled_shares[code] + copies >= COMMON_SHARE:
            is_common[code] = True
        elif claims[code] >= CLAIM_WITHOUT_CENTER:
            own_sq_radii = np.square(rows - center).sum(axis=1)
            more_central = np.mean(sq_radii < own_sq_radii.min())
            reached = pool_weights[sq_gaps[position] <= _sq_reach(rows)].sum()
            claims_most = claims[code] >= MAJORITY_CLAIM
            if more_central <= CENTRAL and reached >= CENTRAL_REACH:
                to_rivals = np.delete(sq_gaps, position, axis=0).min(axis=0, initial=np.inf)
                to_rest = _sq_gaps(np.delete(rows, own_sq_radii.argmin(), axis=0), pool)
                is_common[code] = claims_most or pool_weights[to_rest < to_rivals].sum() >= CLAIM_WITHOUT_CENTER
            elif claims_most and more_central <= 0.5 and reached >= CENTRAL_REACH:
                has_most_labels = max(MANY_LABELS, MOST_LABELS * n_labels.sum()) <= n_labels[code] < n_labels.sum()
                is_common[code] = (has_most_labels and reached >= 0.5) or _passes_for_sample(rows, pool)

    largest = claims.argmax()
    has_central_label = np.mean(sq_radii < np.square(np.vstack(examples) - center).sum(axis=1).min()) <= CENTRAL
    if has_central_label and n_labels.sum() >= MAPPED_LABELS and n_labels[largest] >= MANY_LABELS:
        is_common[largest] |= claims[largest] >= COMMON_SHARE
    return claims, is_common


def _passes_for_sample(rows: np.ndarray, pool: np.ndarray) -> bool:
    """Whether these rows have the pool's mean, to within chance, and about its spread."""
    if len(rows) < FEWEST_SAMPLED:
        return False
    center = pool.mean(axis=0)
    variance = pool.var(axis=0).sum()
    sq_error = variance * (1 / len(rows) + 1 / len(pool))
    sq_shift = np.square(rows.mean(axis=0) - center).sum()
    spread = np.square(rows - center).sum(axis=1).mean()
    return sq_shift <= MEAN_ERRORS * sq_error and variance / SPREAD_RATIO <= spread <= variance * SPREAD_RATIO


def _sq_gaps(rows: np.ndarray, pool: np.ndarray) -> np.ndarray:
    """From each row of the pool to the nearest of these rows."""
    if not len(rows):
        return np.full(len(pool), np.inf)
    _, sq_dist = nearest_neighbors(rows, 1, pool)
    return sq_dist[:, 0]


def _sq_reach(rows: np.ndarray) -> float:
    """The squared distance within which a class's labelled rows mostly have another. One label sets no limit."""
    if len(rows) == 1:
        return np.inf
    return float(np.quantile(nearest_neighbors(rows, 1)[1], USUAL_STEP))
