"""How close Liftwood's defaults and the peers come to the true effects."""

from collections.abc import Callable, Iterator
from statistics import geometric_mean

import numpy as np

from bench import peers, tasks
from bench.predictions import Method, Ours, Peer, Prediction, predictions
from bench.tasks import Task

AUTO = Ours("AutoUplift", "AutoUplift")
FOREST = Ours("UpliftForest", "UpliftForest", has_intervals=True)
META_LEARNERS = [
    Ours(name, name)
    for name in ("SLearner", "TLearner", "XLearner", "RLearner", "DRLearner", "TransformedOutcome")
]
_PAPER_SETTINGS = {"max_depth": None, "min_samples_leaf": 1, "max_samples": 1.0}
_PAPER_SETTINGS |= {"min_split": 100, "max_features": 25, "n_reg": 3}
CTS_FORESTS = [
    Ours(name, "UpliftForest", (("criterion", "cts"), *settings.items()))
    for name, settings in {
        "CTS, defaults": {},
        "CTS, the paper's settings": _PAPER_SETTINGS,
    }.items()
]

PEER_FOREST = Peer("econml CausalForestDML", peers.causal_forest)
DEFAULT_PEER_FOREST = Peer("econml CausalForestDML, its defaults", peers.default_causal_forest)
PEERS = [
    Peer("econml T-learner, 30 trees", peers.t_learner),
    Peer("econml X-learner, 4 leaves", peers.x_learner_small),
    Peer("econml X-learner, 31 leaves", peers.x_learner_large),
    Peer("econml LinearDML", peers.linear_dml),
    PEER_FOREST,
]
#: It ranks nobody, so it is never counted as the best peer.
CONSTANT = Peer("A constant effect", peers.constant_effect)
FOREST_PER_ARM = Peer("scikit-learn random forest per arm", peers.forest_per_arm)

#: Its rows of cells, the header first.
Table = Iterator[list[str]]


def by_seed(measure: Callable[[Prediction], float], method: Method, task: Task) -> np.ndarray:
    return np.array([measure(prediction) for prediction in predictions(method, task)])


def errors(method: Method, task: Task) -> np.ndarray:
    return by_seed(Prediction.error, method, task)


def standard_error(values: np.ndarray) -> float:
    return float(values.std(ddof=1) / np.sqrt(len(values)))


def accuracy() -> Table:
    run = [task for task in tasks.ACCURACY_TASKS if not task.skipped]
    best = {task: min(PEERS, key=lambda peer: errors(peer, task).mean()) for task in run}

    def ratio(method: Method, task: Task) -> float:
        return errors(method, task).mean() / errors(best[task], task).mean()

    def overall(method: Method) -> str:
        return f"{geometric_mean(ratio(method, task) for task in run):.3f}"

    def paired(task: Task) -> str:
        ours, theirs = errors(AUTO, task), errors(best[task], task)
        return f"{ratio(AUTO, task):.3f} ± {standard_error(ours - theirs) / theirs.mean():.3f}"

    yield ["Error", *(task.name for task in run), "Over the best peer's, geometric mean"]
    for method in (*PEERS, CONSTANT, *META_LEARNERS, FOREST, AUTO):
        yield [method.name, *(f"{errors(method, t).mean():#.3g}" for t in run), overall(method)]
    yield ["Best peer", *(best[task].name.removeprefix("econml ") for task in run), ""]
    yield ["AutoUplift over it ± paired standard error", *map(paired, run), f"**{overall(AUTO)}**"]
    for task in tasks.ACCURACY_TASKS:
        if task.skipped:
            yield [f"**{task.name} was skipped**: {task.skipped}", *[""] * (len(run) + 1)]


def cts_paper() -> Table:
    yield ["Method", "Share of the oracle's gain ± standard error", "Error"]
    for method in (*CTS_FORESTS, FOREST_PER_ARM):
        shares = by_seed(Prediction.share_of_oracle, method, tasks.CTS_PAPER)
        share = f"{shares.mean():.1%} ± {standard_error(shares):.1%}"
        yield [method.name, share, f"{errors(method, tasks.CTS_PAPER).mean():#.3g}"]


def intervals() -> Table:
    yield ["Task", "Method", "Coverage of 95% intervals", "Mean width", "Ours over it", "Error"]
    for task in (tasks.NIE_WAGER["B"], tasks.RARE_CAMPAIGN):
        our_width = by_seed(Prediction.width, FOREST, task).mean()
        for method in (FOREST, DEFAULT_PEER_FOREST, PEER_FOREST):
            covered = by_seed(Prediction.coverage, method, task)
            width = by_seed(Prediction.width, method, task).mean()
            yield [
                task.name,
                method.name,
                f"{covered.mean():.1%} ± {standard_error(covered):.1%}",
                f"{width:#.3g}",
                f"{our_width / width:.2f}x",
                f"{errors(method, task).mean():#.3g}",
            ]
