"""Simulations in which each row's best change is known."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from liftwood.datasets import booking_chance, make_rides

RIDE_ACTIONS = {
    "price_ratio": [0.8, 0.9, 1.0, 1.1, 1.2],
    "instant_booking": [False, True],
    "has_photo": [False, True],
    "stops": [0, 1, 2, 3],
    "departure": ["morning", "midday", "evening", "night"],
    "car_colour": ["black", "white", "grey", "blue", "red"],
    "bio_length": [0, 100, 200, 300],
    "plays_music": [False, True],
}


@dataclass(frozen=True)
class World:
    draw: Callable[[int, int], pl.DataFrame]
    #: The chance of success or, for an uplift model, what a treatment adds to `untreated`.
    truth: Callable[[pl.DataFrame], np.ndarray]
    actions: dict[str, list]
    noise: tuple[str, ...]
    untreated: float | None = None


def _shops(rows: int, seed: int) -> pl.DataFrame:
    rng = np.random.default_rng([seed, rows])
    flags = {name: rng.integers(0, 2, rows) for name in ("a", "b", "coin")}
    numbers = {name: rng.normal(size=rows) for name in ("u", "v", "w", "hiss")}
    return pl.DataFrame(flags | numbers | {"price": rng.uniform(0.7, 1.3, rows)})


def _shop(truth: Callable[..., np.ndarray], untreated: float | None = None) -> World:
    actions = {"a": [0, 1], "b": [0, 1], "price": [0.8, 0.9, 1.0, 1.1], "coin": [0, 1]}
    return World(
        _shops,
        lambda rows: truth(**{values.name: values.to_numpy() for values in rows}),
        actions | {"hiss": [-2, -1, 0, 1, 2]},
        ("coin", "hiss"),
        untreated,
    )


def _additive(size: float, base: float = 0.0) -> World:
    def chance(a, b, price, u, v, **_):
        log_odds = base + 0.6 * u - 0.4 * v + size * (a + 0.5 * b - 2 * (price - 1) - 0.75)
        return 1 / (1 + np.exp(-log_odds))

    return _shop(chance)


def _segments(a, b, price, u, v, w, **_):
    """Each action works in one segment, and two rows in three have nothing to gain."""
    levers = [0.7 * a, 0.7 * b, -0.7 * (price > 1.05)]
    lift = np.select([u < -0.7, u < 0, u < 0.7], levers)
    return 1 / (1 + np.exp(0.5 - 0.6 * v - 0.4 * w - lift))


WORLDS = {
    "rides": World(
        lambda rows, seed: make_rides(rows, seed).drop("booked"),
        booking_chance,
        RIDE_ACTIONS,
        ("car_colour", "bio_length", "plays_music"),
    ),
    "additive": _additive(0.8),
    "weak": _additive(0.3),
    "rare": _additive(1.0, -3.2),
    "subgroups": _shop(
        lambda a, b, u, v, w, **_: (
            0.3 + 0.1 * np.tanh(w) + 0.15 * a * np.sign(u) + 0.2 * b * (v > 0.5) * (w > 0)
        )
    ),
    "segments": _shop(_segments),
    "pure noise": replace(
        _shop(lambda a, **_: np.full(len(a), 0.4)), noise=("a", "b", "price", "coin", "hiss")
    ),
    "uplift": _shop(
        lambda a, b, price, u, **_: 0.16 * a + 0.1 * b * (u > 0) - 0.1 * (price > 1.12), 0.3
    ),
}


def random_world(number: int) -> World:
    """Two to four levers of any type, each for everybody, in a segment, or with either sign.

    Of its three noise features, `echo` has a correlation of 0.7 with the strongest real one.
    """
    rng = np.random.default_rng([7, number])
    contexts, base = rng.integers(3, 11), rng.uniform(-1.5, 0.3)
    slopes = np.append(0.7, rng.normal(0, 0.3, contexts - 1))
    options = {
        "flag": [0, 1],
        "count": [0, 1, 2, 3],
        "level": list("abcd"),
        "dial": [0.1, 0.5, 0.9],
    }
    shapes = {
        "flag": lambda values: values,
        "count": lambda values: values.clip(max=2) / 2,
        "level": lambda values: values == "c",
        "dial": lambda values: 1 - values,
    }
    reaches = {
        "everybody": lambda rows, at: 1,
        "segment": lambda rows, at: rows["segment"].to_numpy() == at % 3,
        "threshold": lambda rows, at: rows[f"c{at % contexts}"].to_numpy() > 0.3,
        "either sign": lambda rows, at: 0.7 * np.sign(rows[f"c{at % contexts}"].to_numpy()),
    }
    levers = [
        (rng.choice(list(options)), rng.choice(list(reaches)), rng.uniform(0.5, 1.5))
        for _ in range(rng.integers(2, 5))
    ]
    kinds = {f"lever{at}": kind for at, (kind, _, _) in enumerate(levers)}
    kinds |= {"idle": rng.choice(["flag", "count", "level"]), "hiss": "dial"}

    def draw(rows: int, seed: int) -> pl.DataFrame:
        own = np.random.default_rng([number, seed, rows])
        columns = {f"c{at}": own.normal(size=rows) for at in range(contexts)}
        for name, kind in kinds.items():
            columns[name] = own.random(rows) if kind == "dial" else own.choice(options[kind], rows)
        echo = 0.7 * columns["c0"] + 0.51**0.5 * own.normal(size=rows)
        return pl.DataFrame(columns | {"segment": own.integers(0, 3, rows), "echo": echo})

    def truth(rows: pl.DataFrame) -> np.ndarray:
        log_odds = base + sum(it * rows[f"c{at}"].to_numpy() for at, it in enumerate(slopes))
        for at, (kind, reach, size) in enumerate(levers):
            shape = shapes[kind](rows[f"lever{at}"].to_numpy())
            log_odds = log_odds + size * reaches[reach](rows, at) * (shape - 0.5)
        return 1 / (1 + np.exp(-log_odds))

    actions = {name: options[kind] for name, kind in kinds.items()} | {"echo": [-1, 0, 1]}
    return World(draw, truth, actions, ("idle", "hiss", "echo"))
