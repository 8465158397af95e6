"""The ME² slides' table, and the speed of the ellipsoids and the enclosing ball."""

import numpy as np
import osqp
import pandas as pd
from matplotlib.figure import Figure
from scipy import sparse
from sklearn.ensemble import RandomForestClassifier
from sklearn.metrics import f1_score
from sklearn.model_selection import GridSearchCV, RepeatedStratifiedKFold, StratifiedKFold
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC, OneClassSVM
from sklearn.tree import DecisionTreeClassifier

import rarefind
from benchmarks.harness import cpu_seconds, table_of
from benchmarks.public_tables import ME2_SLIDES, with_rare_class

PUBLISHED_F1 = {"Wine": 0.16, "Abalone": 0.62, "Abalone17": 0.37, "Abalone20": 0.21, "Abalone19": 0.04}
N_CENTERS = 8
BLUE = "#3b6fb6"
RED = "#c8402f"


def models(y):
    imbalance = np.count_nonzero(y == 0) / np.count_nonzero(y == 1)
    grid = {"C": [1, 10], "class_weight": [{1: imbalance**0.5}], "gamma": [0.02, 0.1]}
    return {
        "tree": DecisionTreeClassifier(random_state=0),
        "forest of 10": RandomForestClassifier(10, random_state=0),
        "RBF SVM": GridSearchCV(SVC(), grid, scoring="f1", cv=StratifiedKFold(2, shuffle=True, random_state=0)),
        "ME², published method": rarefind.ME2Classifier(method="paper"),
        "ME², default": rarefind.ME2Classifier(),
    }


def f1_by_split(X, y, n_splits):
    splits = list(RepeatedStratifiedKFold(n_splits=5, n_repeats=2, random_state=0).split(X, y))
    for train, test in splits[:n_splits]:
        scaled = StandardScaler().fit(X[train]).transform(X)
        fitted = {name: model.fit(scaled[train], y[train]) for name, model in models(y[train]).items()}
        yield {name: f1_score(y[test], model.predict(scaled[test])) for name, model in fitted.items()}


def table(settings):
    """Mean F1 over ten stratified 80/20 splits. Scaling and tuning see only the training part."""
    means = {}
    for name in settings.some(ME2_SLIDES):
        frame, y = with_rare_class(ME2_SLIDES[name])
        means[name] = pd.DataFrame(f1_by_split(pd.get_dummies(frame).to_numpy(float), y, settings.count(10))).mean()
        means[name]["ME², as the slides report it"] = PUBLISHED_F1[name]
    results = pd.DataFrame(means).rename_axis("F1")
    yield results.assign(mean=results.mean(axis=1))


def radius_by_osqp(center, negatives, *, bound, mu, lam):
    """The same screening and the same scaled dual as rarefind's."""
    offsets = (negatives - center) / np.sqrt(bound)
    sq_norms = np.einsum("ij,ij->i", offsets, offsets)
    offsets = offsets[sq_norms < 1]
    sq_norms = sq_norms[sq_norms < 1]
    pull = len(negatives) * mu * bound
    stiffness = len(negatives) * lam / bound
    hessian = sparse.csc_matrix(np.triu((offsets @ offsets.T) ** 2 / (2 * stiffness) + 1 / (2 * pull)))
    limits = sparse.identity(len(offsets), format="csc"), np.zeros(len(offsets)), np.ones(len(offsets))
    problem = osqp.OSQP()
    problem.setup(hessian, sq_norms - 1, *limits, eps_abs=1e-6, eps_rel=1e-6, verbose=False)
    return bound * (1 - problem.solve(raise_error=False).x.sum() / (2 * pull))


def radius_by_rarefind(center, negatives, **options):
    return rarefind.max_excluding_ellipsoid(center, negatives, **options).sq_radius


def radii(solve, problems):
    return [solve(center, negatives, **options) for center, negatives, options in problems]


def solver(settings):
    """Processor time for one ellipsoid on one thread, with screening and set-up counted on both sides."""
    rng = np.random.default_rng(0)
    results = {}
    for n_rows, n_columns, n_near in settings.some([(1236, 11, 100), (3313, 10, 400), (20_000, 30, 200)]):
        negatives = rng.standard_t(5, size=(n_rows, n_columns))
        problems = []
        for center in rng.normal(size=(N_CENTERS, n_columns)):
            bound = np.sort(((negatives - center) ** 2).sum(axis=1))[n_near]
            problems.append((center, negatives, {"bound": bound, "mu": 8 / (n_rows * bound), "lam": bound / n_rows}))
        ratios = np.divide(radii(radius_by_rarefind, problems), radii(radius_by_osqp, problems))
        results[f"{n_rows:,} × {n_columns}, {n_near} within B"] = {
            "rarefind, ms": 1000 * cpu_seconds(radii, radius_by_rarefind, problems, repeats=20) / N_CENTERS,
            "OSQP, ms": 1000 * cpu_seconds(radii, radius_by_osqp, problems) / N_CENTERS,
            "relative difference in R": f"{np.abs(ratios - 1).max():.0e}",
        }
    yield table_of(results, "negatives")


def ball(settings):
    """Processor time of the enclosing ball under a Gaussian kernel, on one thread, at default tolerances."""
    rng = np.random.default_rng(0)
    results = {}
    for n_rows, n_columns, gamma in settings.some([(2000, 10, 0.1), (20_000, 10, 0.1), (5000, 2, 5.0)]):
        X = rng.normal(size=(settings.rows(n_rows), n_columns))
        ours = rarefind.MinimumEnclosingBall(kernel="rbf", gamma=gamma)
        peer = OneClassSVM(nu=0.1, gamma=gamma)
        results[f"{len(X):,} × {n_columns}, γ = {gamma}"] = {
            "fit, s": cpu_seconds(ours.fit, X, repeats=2),
            "one-class SVM fit, s": cpu_seconds(peer.fit, X, repeats=2),
            "score, s": cpu_seconds(ours.predict, X, repeats=2),
            "one-class SVM score, s": cpu_seconds(peer.predict, X, repeats=2),
        }
    yield table_of(results, "Gaussian rows")


def two_arcs():
    """Two arcs of negatives, with a few positives in the channel between them and in a pocket beside them."""
    rng = np.random.default_rng(3)

    def arc(radius, noise, angles):
        lengths = radius + noise * rng.normal(size=len(angles))
        return np.column_stack([lengths * np.cos(angles), lengths * np.sin(angles) - 1.4])

    negatives = np.vstack([arc(radius, 0.16, rng.uniform(0.1, 3.04, n)) for radius, n in ((1.4, 130), (2.9, 270))])
    positives = np.vstack([arc(2.15, 0.08, np.linspace(0.5, 2.0, 9)), rng.normal([-2.7, 1.8], 0.2, size=(3, 2))])
    return negatives, positives


def panels(negatives, positives, grid):
    """Each panel's title and colour, and for each of its shapes the grid's margins, which are positive inside."""
    balls = {
        "Hard enclosing ball": {"mu": np.inf},
        "Soft ball, μ = 5": {"mu": 5},
        "Soft ball, Gaussian kernel": {"mu": 20, "kernel": "rbf", "gamma": 1.5},
    }
    for title, options in balls.items():
        yield title, BLUE, [rarefind.MinimumEnclosingBall(**options).fit(negatives).decision_function(grid)]
    for title, lam in {"Excluding balls, λ = ∞": np.inf, "Excluding ellipsoids, λ = 10⁻⁵": 1e-5}.items():
        shapes = [rarefind.max_excluding_ellipsoid(each, negatives, bound=1, mu=1e-3, lam=lam) for each in positives]
        yield title, RED, [shape.sq_radius - shape.sq_distance(grid) for shape in shapes]
    X = np.vstack([negatives, positives])
    model = rarefind.ME2Classifier().fit(X, np.arange(len(X)) >= len(negatives))
    yield "ME2Classifier()", RED, [model.decision_function(grid)]


def picture(settings):
    """With `--pictures`, draw balls and ellipsoids on a generated table of two columns."""
    negatives, positives = two_arcs()
    n_steps = settings.count(400, tiny=20)
    xs, ys = np.meshgrid(np.linspace(-4.2, 4.2, n_steps), np.linspace(-4.5, 3.1, n_steps))
    grid = np.column_stack([xs.ravel(), ys.ravel()])
    figure = Figure(figsize=(10, 6.5), layout="constrained")
    for axes, panel in zip(figure.subplots(2, 3).ravel(), panels(negatives, positives, grid), strict=True):
        title, colour, margins = panel
        for margin in margins:
            axes.contourf(xs, ys, margin.reshape(xs.shape), [0, np.inf], colors=colour, alpha=0.13)
            axes.contour(xs, ys, margin.reshape(xs.shape), [0], colors=colour, linewidths=1)
        axes.scatter(*negatives.T, s=5, color="0.4", linewidths=0)
        if colour == RED:
            axes.scatter(*positives.T, s=22, color=RED, zorder=3)
        axes.set(title=title, xticks=[], yticks=[], aspect="equal")
    settings.save_picture(figure, "me2.png")
    return []


PARTS = [table, solver, ball, picture]
