"""SHAP: its speed against XGBoost on the very same trees, and its distance from brute force."""

import json
import math
from collections.abc import Iterator

import numpy as np

import liftwood as lw
from bench.data import FEATURES, simulate
from bench.forests import THREADS
from bench.measure import TREES, timed
from liftwood import explain

_FITTED_ROWS = 200_000
_NO_PARENT = 2**31 - 1
_CAMPAIGN_FEATURES = [
    "days_since_purchase",
    "orders_last_year",
    "discount_share",
    "emails_last_month",
    "km_to_store",
    "channel",
    "age",
    "region",
]


def _experiment(rows: int) -> lw.Experiment:
    return lw.Experiment(simulate(rows, 2, 0).frame, treatment="arm", outcome="y", exclude=[])


def _trees(ensemble) -> tuple[list, int]:
    """Each tree's nodes, and what their sum is divided by: a forest averages."""
    trees = [ensemble.nodes(tree) for tree in range(len(ensemble.leaf_counts))]
    return trees, len(trees) if ensemble.width > 1 else 1


def _as_xgboost(model):
    """A booster with the model's own trees and covers. It reads bins, and has no gaps to mind."""
    import xgboost

    def converted(number: int, nodes: list) -> dict:
        splits, size = [split for _, _, split in nodes], len(nodes)
        parents = {it[1] + side: at for at, it in enumerate(splits) if it for side in (0, 1)}
        cuts = [
            min(set(split[3]) - {0}) - 0.5 if split else values[-1] / divisor
            for _, values, split in nodes
        ]
        return blank | {
            "id": number,
            "tree_param": blank["tree_param"] | {"num_nodes": str(size)},
            "left_children": [split[1] if split else -1 for split in splits],
            "right_children": [split[1] + 1 if split else -1 for split in splits],
            "parents": [parents.get(node, _NO_PARENT) for node in range(size)],
            "split_indices": [split[0] if split else 0 for split in splits],
            "split_conditions": cuts,
            "sum_hessian": [float(rows) for rows, _, _ in nodes],
            **dict.fromkeys(("base_weights", "loss_changes"), [0.0] * size),
            **dict.fromkeys(("default_left", "split_type"), [0] * size),
        }

    trees, divisor = _trees(model.fitted_.predictor.ensemble)
    nothing = xgboost.DMatrix(np.zeros((2, len(FEATURES))), [0, 0])
    saved = json.loads(xgboost.train({"base_score": 0}, nothing, len(trees)).save_raw("json"))
    inner = saved["learner"]["gradient_booster"]["model"]
    blank = inner["trees"][0]
    inner["trees"] = [converted(number, nodes) for number, nodes in enumerate(trees)]
    return xgboost.Booster({"nthread": THREADS}, model_file=bytearray(json.dumps(saved).encode()))


def _race(model, rows: int, pairs: bool) -> list[str]:
    import xgboost

    frame, booster = simulate(rows, 2, 1).frame, _as_xgboost(model)
    bins = model.fitted_.predictor.binning.matrix(frame, rows, 1)[:, : len(FEATURES)]
    prepared, found = xgboost.DMatrix(bins.astype(np.float32)), {}
    function = explain.interactions if pairs else explain.shap
    option = {"pred_interactions" if pairs else "pred_contribs": True}
    ours = timed(lambda: found.update(ours=function(model, frame))).seconds
    theirs = timed(lambda: found.update(theirs=booster.predict(prepared, **option))).seconds
    values = found["theirs"][:, :-1]
    if pairs:
        low, high = np.triu_indices(len(FEATURES), 1)
        values = np.hstack([values.diagonal(axis1=1, axis2=2), 2 * values[:, low, high]])
    gap = np.abs(found["ours"].drop("base").to_numpy() - values).max()
    leaves = np.mean(model.fitted_.predictor.ensemble.leaf_counts)
    speeds = [f"{rows / seconds:,.0f}" for seconds in (ours, theirs)]
    return [f"{leaves:.0f}", f"{rows:,}", *speeds, f"**{theirs / ours:.3g}x**", f"{gap:.0e}"]


def speed() -> Iterator[list[str]]:
    """XGBoost's present algorithm came in 3.3, which needs Python 3.12."""
    import xgboost

    peer = f"XGBoost {xgboost.__version__}"
    yield ["100 trees", "Leaves", "Rows", "Rows/s", peer, "Ratio", "Largest difference"]
    experiment = _experiment(_FITTED_ROWS)
    forest = lw.UpliftForest("euclidean", TREES, 8, 20).fit(experiment)
    deep = lw.UpliftForest("euclidean", TREES, None, 50).fit(experiment)
    boosting = lw.BoostedRegressor(TREES, early_stopping=False)
    boosting.fit(experiment.frame.select(FEATURES), experiment.outcomes)
    for name, model, rows, pairs in [
        ("Forest of depth 8", forest, 2_000, False),
        ("Forest of depth 8", forest, 1, False),
        ("Forest of any depth", deep, 128, False),
        ("Boosting", boosting, 10_000, False),
        ("Forest of depth 8, interactions", forest, 512, True),
    ]:
        yield [name, *_race(model, rows, pairs)]


def default_models() -> Iterator[list[str]]:
    yield ["Model, fitted on 100,000 rows", "Trees", "Leaves in all", "Rows/s"]
    experiment = _experiment(100_000)
    for model, rows in [
        (lw.AutoUplift(), 100_000),
        (lw.XLearner(), 100_000),
        (lw.UpliftForest(), 2_048),
    ]:
        frame, predictor = simulate(rows, 2, 1).frame, model.fit(experiment).fitted_.predictor
        seconds = timed(lambda model=model, frame=frame: explain.shap(model, frame)).seconds
        leaves = [count for each in predictor.ensembles for count in each.leaf_counts]
        yield [
            type(model).__name__,
            f"{len(leaves):,}",
            f"{sum(leaves):,}",
            f"{rows / seconds:,.0f}",
        ]


def _worths(nodes: list, node: int, bins: np.ndarray) -> np.ndarray:
    """The mean leaf, on an axis for whether each feature is known, then by output and row."""
    (_, values, split), features = nodes[node], bins.shape[1]
    if split is None:
        return np.reshape(values, (1,) * features + (-1, 1))
    feature, first, _, right_bins = split
    left, right = (_worths(nodes, child, bins) for child in (first, first + 1))
    counts = nodes[first][0], nodes[first + 1][0]
    share = counts[0] / sum(counts) if any(counts) else 0.5
    leftwards = [np.full(len(bins), share), ~np.isin(bins[:, feature], list(right_bins))]
    shape = [2 if axis == feature else 1 for axis in range(features)]
    return right + np.reshape(leftwards, (*shape, 1, -1)) * (left - right)


def _brute_force(model, frame, output: int) -> np.ndarray:
    """Shapley values of the game whose worth is the head of the ensembles' mean leaves."""
    predictor, features = model.fitted_.predictor, len(model.features_)
    bins, inputs = predictor.binning.matrix(frame, len(frame), 1)[:, :features], []
    for ensemble in predictor.ensembles:
        trees, divisor = _trees(ensemble)
        total = np.zeros((2,) * features + (ensemble.width, len(frame)))
        for nodes in trees:
            total += _worths(nodes, 0, bins) / divisor
        inputs.extend(np.moveaxis(total, -2, 0).reshape(ensemble.width, -1))
    game = np.empty((1, len(inputs[0])))
    predictor.head.apply(np.array(inputs), output, game)
    game = game.reshape((2,) * features + (-1,))
    others = np.indices((2,) * (features - 1)).sum(axis=0).ravel()
    weights = [1 / math.comb(features - 1, size) / features for size in others]
    gains = (np.diff(game, axis=feature).reshape(len(others), -1) for feature in range(features))
    return np.column_stack([weights @ gain for gain in gains])


def distance() -> Iterator[list[str]]:
    yield ["Model", "Exact", "Mean error", "Largest error", "Same top feature"]
    train = lw.datasets.make_campaign(30_000).with_features(_CAMPAIGN_FEATURES)
    frame = lw.datasets.make_campaign(200, 1).frame
    table = train.frame.select(_CAMPAIGN_FEATURES)
    # Log-odds from about -8 to 8, where the sigmoid bends the most.
    signal = train.frame["true_uplift_discount"] + train.frame["true_uplift_free_shipping"]
    sharp = signal + np.random.default_rng(0).normal(0, 0.03, len(train)) > signal.median()
    uplift = (lw.DRLearner, lw.XLearner, lw.UpliftForest, lw.AutoUplift, lw.SLearner, lw.TLearner)
    models = {kind.__name__: kind().fit(train) for kind in uplift}
    models["BoostedClassifier"] = lw.BoostedClassifier().fit(table, train.outcomes)
    models["BoostedClassifier, near-certain labels"] = lw.BoostedClassifier().fit(table, sharp)
    for name, model in models.items():
        arm, output = ("discount", 1) if isinstance(model, lw.UpliftModel) else (None, 0)
        truth = _brute_force(model, frame, output)
        found = explain.shap(model, frame, arm).drop("base").to_numpy()
        errors, sizes = np.abs(found - truth), np.abs(truth)
        yield [
            name,
            "yes" if explain.is_exact(model, arm) else "no",
            f"{errors.mean() / sizes.mean():.2%}",
            f"{errors.max():.1e}",
            f"{np.mean(np.abs(found).argmax(axis=1) == sizes.argmax(axis=1)):.1%}",
        ]


JOBS = {"shap": speed, "shap-models": default_models, "shap-distance": distance}
