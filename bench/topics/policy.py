"""Allocation against a sort and a linear programme, streaming, and the coverage of profits."""

import tempfile
import time
from dataclasses import dataclass

import numpy as np
import polars as pl

import liftwood as lw
from bench.data import simulate
from bench.measure import megabytes, timed
from bench.speed import isolated
from liftwood.experiment import Provenance

EXPERIMENTS = 2_000
ARMS = ("control", "a", "b")
VALUE, COST = 4.0, {"a": 0.30, "b": 0.12}
CLUSTER_ROWS = 10
FILE_ROWS = 2_000_000


class Given:
    """A model whose predictions are columns, so that nothing but the policy is measured."""

    goal_, outcome_ = "max", "y"
    provenance_ = Provenance(0, "y", (), (), b"")

    def __init__(self, arms=ARMS):
        self.arms_ = list(arms)

    def predict_array(self, rows):
        return np.array([rows[f"uplift_{arm}"].to_numpy() for arm in self.arms_[1:]]).T

    def predict_outcomes(self, rows):
        return rows.select(outcome_control="base")


def allocation():
    yield ["10M rows, 4 offers and a control", "Seconds", "`numpy.argsort`", "Ratio"]
    random, size, offers = np.random.default_rng(0), 10_000_000, "abcd"
    floats = random.random(size)
    sort = timed(lambda: np.argsort(floats)).seconds
    effects = {f"uplift_{arm}": random.normal(0.05, 0.05, size) for arm in offers}
    rows = pl.DataFrame({**effects, "base": 0.3 * floats, "postage": 0.02 + 0.2 * floats[::-1]})
    tied = rows.with_columns(pl.col("^uplift_.*$").round(1))
    fixed = dict(zip(offers, (0.05, 0.1, 0.15, 0.2), strict=True))
    varying = {"cost": fixed | {"a": "postage"}, "conversion_cost": {"d": 0.5}}
    for name, table, prices, terms in [
        ("fixed costs", rows, {"cost": fixed}, {}),
        ("heavily tied scores", tied, {"cost": fixed}, {}),
        ("a cost column and a conversion cost", rows, varying, {"details": False}),
        ("fixed costs, `explore=0.1`", rows, {"cost": fixed}, {"explore": 0.1}),
    ]:
        policy = lw.Policy(Given(["control", *offers]), value=VALUE, **prices)
        took = timed(lambda p=policy, t=table, k=terms: p.assign(t, budget_per_row=0.05, **k))
        yield [name, f"{took.seconds:.2f}", f"{sort:.2f}", f"{took.seconds / sort:.2f}"]


def streamed(folder, copies):
    """Seconds, the peak of memory, and the share of the budget that was spent."""
    policy, output = lw.load(f"{folder}/policy.lw"), f"{folder}/arms.parquet"
    start, files = time.perf_counter(), [f"{folder}/rows.parquet"] * copies
    rows = lw.score_files(policy, files, output, "id", budget_per_row=0.02)
    seconds, peak = time.perf_counter() - start, megabytes("VmHWM")
    counts = pl.scan_parquet(output).group_by("arm").len().collect().rows()
    return seconds, peak, sum(policy.cost[arm] * count for arm, count in counts) / (0.02 * rows)


def streaming():
    yield ["Rows, Parquet to Parquet", "Seconds", "Peak MB", "Share of the budget spent"]
    fitted = lw.Experiment(
        simulate(100_000, 3, 0).frame, treatment="arm", control=0, outcome="y", exclude=[]
    )
    model = lw.UpliftForest(criterion="cts", n_estimators=100, max_depth=8).fit(fitted)
    with tempfile.TemporaryDirectory() as folder:
        lw.Policy(model, value=1.0, cost={1: 0.1, 2: 0.05}).save(f"{folder}/policy.lw")
        rows = simulate(FILE_ROWS, 2, 1).frame.with_row_index("id")
        rows.write_parquet(f"{folder}/rows.parquet")
        for copies in (5, 50):
            seconds, peak, spent = isolated(streamed, folder, copies)
            yield [f"{copies * FILE_ROWS:,}", f"{seconds:.1f}", f"{peak:.0f}", f"{spent:.7%}"]


def linear_programme(profits, spends, budget):
    """The best shares of each arm in each row, as arms x rows."""
    from scipy.optimize import linprog
    from scipy.sparse import eye, hstack

    arms, rows = profits.shape
    one_each = {"A_eq": hstack([eye(rows)] * arms), "b_eq": np.ones(rows)}
    best = linprog(-profits.ravel(), A_ub=spends.reshape(1, -1), b_ub=[budget], **one_each)
    return best.x.reshape(arms, rows)


def optimality():
    yield ["Random cases", "Over budget", "Most rows that differ from the linear programme"]
    random, cases, over, most = np.random.default_rng(0), 500, 0, 0
    for _ in range(cases):
        offers, size = "abcde"[: random.integers(1, 6)], random.integers(1, 200)
        effects, costs = random.normal(0.1, 0.1, (2, len(offers), size))
        spends = np.vstack([np.zeros(size), np.abs(costs)])
        columns = {f"uplift_{arm}": effect for arm, effect in zip(offers, effects, strict=True)}
        rows = pl.DataFrame(columns | dict(zip(offers, spends[1:], strict=True)))
        model, budget = Given(["control", *offers]), random.uniform(0, 0.1 * size)
        policy = lw.Policy(model, value=VALUE, cost={arm: arm for arm in offers})
        arms = policy.assign(rows, budget=budget)["arm"]
        given = np.array([arms == arm for arm in model.arms_])
        best = linear_programme(np.vstack([spends[0], VALUE * effects]) - spends, spends, budget)
        over += (given * spends).sum() > budget
        most = max(most, (np.abs(best - given).max(axis=0) > 1e-6).sum())
    yield [str(cases), str(over), str(most)]


@dataclass(frozen=True)
class Design:
    """The model overstates the effects, and also ranks by a trait `z` that does nothing."""

    rows: int = 3_000
    budget: float | None = 0.06
    slope: float = 0.3
    score_levels: int | None = None
    noise: float | None = None
    clustered: bool = False
    confounded: bool = False
    weighted: bool = False
    priced: bool = False
    adjusted: bool = False
    explored: bool = False
    drifted: bool = False

    def people(self, x, z):
        """Their columns, and their mean outcome under each arm."""
        base = 0.1 + 0.2 * x
        means = np.array([base, base + self.slope * x, base + self.slope * (1 - x) / 2])
        if self.score_levels:
            x, z = np.floor(x * self.score_levels) / self.score_levels, 0.5
        predicted = {"uplift_a": 0.4 * x + 0.1 * z, "uplift_b": 0.2 * (1 - x) + 0.05 * (1 - z)}
        return pl.DataFrame({"x": x, "base": base, "postage": 0.1 + x**2, **predicted}), means

    @property
    def policy(self):
        if self.priced:
            prices = {"cost": {"a": "postage", "b": 0.02}, "conversion_cost": {"b": 0.5}}
            return lw.Policy(Given(), value=VALUE, **prices)
        return lw.Policy(Given(), value=VALUE, cost=COST)

    def population(self, random):
        """In a drifted one, `x` is the root of a uniform number."""
        if not self.drifted:
            return None
        x, z = random.random((2, 2 * self.rows))
        return self.people(np.sqrt(x), z)[0]

    def draw(self, random):
        size = CLUSTER_ROWS if self.clustered else 1

        def shared():
            return np.repeat(random.random(self.rows // size), size)

        x = shared()
        rows, means = self.people(x, random.random(self.rows))
        chances = {"a": 0.1 + 0.5 * x, "b": 0.3 - 0.15 * x} if self.confounded else None
        edges = np.cumsum(list(chances.values()) if chances else [[1 / 3]] * 2, axis=0)
        arms = (1 + (shared() > edges).sum(axis=0)) % 3
        if self.explored:
            given = self.policy.assign(rows, budget_per_row=0.12, explore=0.3)
            arms = given["arm"].replace_strict(ARMS, range(3)).to_numpy()
            chances = {arm: given[f"propensity_{arm}"] for arm in ARMS}
        mean = means[arms, np.arange(self.rows)] + self.clustered * 0.2 * (shared() - 0.5)
        noisy = mean + (self.noise or 0) * random.normal(size=self.rows)
        columns = {
            "arm": pl.Series(ARMS).gather(arms),
            "y": noisy if self.noise else random.random(self.rows) < mean,
            "cluster": np.arange(self.rows) // size,
        }
        return lw.Experiment(
            rows.with_columns(**columns),
            treatment="arm",
            control="control",
            outcome="y",
            features=["x"] if self.adjusted or self.drifted else None,
            cluster="cluster" if self.clustered else None,
            propensity=chances,
            weight=random.exponential(size=self.rows) if self.weighted else None,
        )

    def truths(self):
        """On a fine grid of people, with the price of money found by bisection and no hull."""
        steps = (np.arange(400) + 0.5) / 400
        grids = np.meshgrid(np.sqrt(steps) if self.drifted else steps, steps)
        rows, means = self.people(*(grid.ravel() for grid in grids))
        zero, base = np.zeros(rows.height), rows["base"].to_numpy()
        predicted = np.array([zero, rows["uplift_a"], rows["uplift_b"]])
        costs = [rows["postage"].to_numpy(), 0.02] if self.priced else COST.values()
        fixed = np.array([zero, *(zero + cost for cost in costs)])
        rates = np.array([[0], [0], [0.5 * self.priced]])
        spends = fixed + rates * (base + predicted)
        profits = VALUE * (means - means[0]) - rates * means - fixed

        def at(price):
            best = (VALUE * predicted - (1 + price) * spends).argmax(axis=0)
            return best == np.arange(3)[:, None]

        def spent(shares):
            return (shares * spends).sum(axis=0).mean()

        shares, budget, low, high = at(0), self.budget or np.inf, 0.0, 100.0
        if spent(shares) > budget:
            for _ in range(35):
                middle = (low + high) / 2
                low, high = (middle, high) if spent(at(middle)) > budget else (low, middle)
            mix = (budget - spent(at(high))) / (spent(at(low)) - spent(at(high)))
            shares = mix * at(low) + (1 - mix) * at(high)

        def dealt_at_random(mix):
            return mix @ profits.mean(axis=1) * min(1, budget / (mix @ spends.mean(axis=1)))

        profit = (shares * profits).sum(axis=0).mean()
        single = max(map(dealt_at_random, np.eye(3)[1:]))
        return [profit, profit - single, profit - dealt_at_random(shares.mean(axis=1))]


DESIGNS = {
    "plain": Design(),
    "no budget": Design(budget=None),
    "no effect": Design(slope=0),
    "four tied scores": Design(score_levels=4),
    "300 clusters of 10": Design(clustered=True),
    "propensities from 0.1 to 0.6": Design(confounded=True),
    "clusters and those propensities": Design(clustered=True, confounded=True),
    "exponential weights": Design(weighted=True),
    "a cost column and a conversion cost": Design(priced=True),
    "continuous, little noise": Design(noise=0.02),
    "adjusted for a feature": Design(adjusted=True),
    "arms from `explore=0.3`": Design(explored=True),
    "a drifted `population=`": Design(drifted=True),
}


def covered(design, experiments):
    """The share of 95% intervals that hold the truth, against each of the three baselines."""
    random, truths, policy, hits = np.random.default_rng(0), design.truths(), design.policy, []
    for _ in range(experiments):
        test, population = design.draw(random), design.population(random)
        found = policy.evaluate(test, design.budget, population=population)
        estimates = (found.profit, found.against_best_offer, found.against_random)
        hits.append([e.low <= t <= e.high for e, t in zip(estimates, truths, strict=True)])
    return np.mean(hits, axis=0)


def coverage():
    yield ["Design", "Against nobody", "Against the best single offer", "Against random"]
    for name, design in DESIGNS.items():
        yield [name, *(f"{share:.1%}" for share in covered(design, EXPERIMENTS))]


JOBS = {
    "policy-allocation": allocation,
    "policy-streaming": streaming,
    "policy-optimality": optimality,
    "policy-coverage": coverage,
}
