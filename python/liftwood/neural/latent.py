"""CEVAE: a hidden z generates the features, the arm and the outcome."""

from dataclasses import dataclass
from statistics import NormalDist

import numpy as np

from liftwood.errors import LiftwoodError
from liftwood.neural.architecture import Architecture, Batch, Terms, own
from liftwood.neural.layers import (
    Array,
    Layout,
    Namespace,
    Stack,
    Tensor,
    Weights,
    cross_entropy,
    log_softmax,
    sigmoid,
    unpacked,
)

#: Draws come in sets of a high and a low outcome, each with opposite noises in z.
DRAWS_IN_SET = 4
_WIDEST_LOG_SPREAD = 4.0
# Narrow at first, or z learns to ignore the features before it learns what they say of y.
_FIRST_LOG_SPREAD = -3.0


@dataclass(frozen=True, kw_only=True)
class Latent(Architecture):
    latent_size: int
    draws: int
    #: False if the arms were randomised, or are weighted as if so: z then cannot explain them.
    is_confounded: bool

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.draws % DRAWS_IN_SET:
            raise LiftwoodError(f"n_draws must be a multiple of {DRAWS_IN_SET}, not {self.draws}.")

    @property
    def noise_width(self) -> int:
        return self.latent_size

    @property
    def heads(self) -> Stack:
        """p(y | arm, z)."""
        return self._heads("outcome", self.latent_size)

    @property
    def decoder(self) -> Stack:
        """p(x | z) and p(arm | z)."""
        sizes = (self.latent_size, self.trunk_sizes[-1], self.inputs + self.arms)
        return Stack("decoder", sizes)

    @property
    def encoder(self) -> Stack:
        """q(z | x, arm, y), as means and log spreads.

        It reads y less its guess. From y itself, z would take up part of the arm's effect, which
        would then pass for confounding.
        """
        sizes = (self.trunk_sizes[-1] + 1, self.trunk_sizes[-1], 2 * self.latent_size)
        return Stack("encoder", sizes, self.arms)

    @property
    def arm_guess(self) -> Stack:
        """q(arm | x)."""
        return Stack("arm_guess", (self.trunk_sizes[-1], self.arms), last="output")

    @property
    def outcome_guess(self) -> Stack:
        """q(y | x, arm)."""
        return self._heads("outcome_guess", self.trunk_sizes[-1])

    def layout(self) -> Layout:
        stacks = self.trunk, self.arm_guess, self.outcome_guess, self.encoder, self.decoder
        shapes = {
            "feature_spreads": (self.inputs,),
            "outcome_spreads": (self.arms, 1),
            "guess_spreads": (self.arms, 1),
            # Never trained. They are kept with the weights, so that every row meets the same.
            "draws": (self.draws, 1 + self.latent_size),
        }
        layout = {name: part for s in (*stacks, self.heads) for name, part in s.layout().items()}
        return layout | {name: Tensor(shape, "free") for name, shape in shapes.items()}

    def start(self, rng: np.random.Generator, levels: Array, shares: Array) -> Array:
        vector = super().start(rng, levels, shares)
        weights, sets = unpacked(self.layout(), vector), self.draws // DRAWS_IN_SET
        weights[self.outcome_guess.last_biases][:, 0, 0] = levels
        weights[self.arm_guess.last_biases][:] = np.log(shares)
        weights[self.decoder.last_biases][self.inputs :] = np.log(shares)
        weights[self.encoder.last_biases][..., self.latent_size :] = _FIRST_LOG_SPREAD
        weights["feature_spreads"][:] = _FIRST_LOG_SPREAD
        sizes = np.array([NormalDist().inv_cdf(0.5 + (at + 0.5) / sets / 2) for at in range(sets)])
        sizes /= np.sqrt(np.mean(sizes**2))
        noises = rng.standard_normal((2 * sets, self.latent_size))
        weights["draws"][:, 0] = np.tile(np.append(sizes, -sizes), 2)
        weights["draws"][:, 1:] = np.vstack([noises, -noises])
        return vector

    def loss(self, xp: Namespace, weights: Weights, batch: Batch, terms: Terms) -> Array:
        """The negative of the evidence's lower bound and of the two guesses' log-likelihoods."""
        from jax.lax import stop_gradient

        x, flags, y = batch.x, batch.flags, batch.y
        shared = self.represent(xp, weights, x)
        guesses = self.outcome_guess(xp, weights, shared)
        news = y - self.mean_of(xp, stop_gradient(own(guesses[..., 0], flags)))
        posteriors = self.encoder(xp, weights, xp.concatenate([shared, news[:, None]], axis=1))
        centres, log_spreads = self._halves(xp, (posteriors * flags[..., None]).sum(axis=0))
        z = centres + xp.exp(log_spreads) * batch.noise
        divergence = (centres**2 + xp.exp(2 * log_spreads) - 1) / 2 - log_spreads

        decoded = self.decoder(xp, weights, z)
        of_x, of_arm = decoded[:, : self.inputs], decoded[:, self.inputs :]
        of_features = terms["is_number"] * _normal(xp, of_x, weights["feature_spreads"], x)
        of_features += terms["is_flag"] * cross_entropy(xp, of_x, x > terms["midpoints"])
        by_arm = (
            self._surprise(xp, self.heads(xp, weights, z), weights["outcome_spreads"], y)
            + self._surprise(xp, guesses, weights["guess_spreads"], y)
            - log_softmax(xp, self.arm_guess(xp, weights, shared))
        )
        if self.is_confounded:
            by_arm -= log_softmax(xp, of_arm)
        losses = divergence.sum(axis=1) + of_features.sum(axis=1) + own(by_arm, flags)
        return (batch.weights * losses).mean()

    def outcomes(self, xp: Namespace, weights: Weights, x: Array) -> Array:
        shared = self.represent(xp, weights, x)
        chances = xp.exp(log_softmax(xp, self.arm_guess(xp, weights, shared)))
        return sum(
            chances[..., arm : arm + 1, :] * self._outcomes_after(xp, weights, shared, arm)
            for arm in range(self.arms)
        )

    def expectations(self, xp: Namespace, weights: Weights, x: Array, flags: Array) -> Array:
        if not self.is_confounded:
            return super().expectations(xp, weights, x, flags)
        # The arm says something of z, so a row's own outcome is not that of all rows like it.
        shared = self.represent(xp, weights, x)
        return sum(
            flags[..., arm, :] * self._outcomes_after(xp, weights, shared, arm)[..., arm, :]
            for arm in range(self.arms)
        )

    def _outcomes_after(self, xp: Namespace, weights: Weights, shared: Array, arm: int) -> Array:
        """Every arm's mean outcome, among rows with these features that got `arm`."""
        guess, total = self.outcome_guess(xp, weights, shared, arm), 0.0
        spread = xp.exp(_bounded(xp, weights["guess_spreads"][arm]))
        for one, other in zip(*xp.split(weights["draws"], 2), strict=True):
            if self.is_binary:
                # Both values are tried equally often, and weighted by their chances.
                share = 2 * sigmoid(xp, xp.sign(one[0]) * guess)
                news = xp.sign(one[0]) * (1 - share / 2)
            else:
                news, share = xp.full_like(guess, spread[0] * one[0]), xp.ones_like(guess)
            posterior = self.encoder(xp, weights, xp.concatenate([shared, news], axis=-1), arm)
            centres, log_spreads = self._halves(xp, posterior)
            for draw in (one, other):
                outputs = self.heads(xp, weights, centres + xp.exp(log_spreads) * draw[1:])
                total += (share[..., None, :, :] * self.mean_of(xp, outputs))[..., 0]
        return total / self.draws

    def _halves(self, xp: Namespace, posterior: Array) -> tuple[Array, Array]:
        size = self.latent_size
        return posterior[..., :size], _bounded(xp, posterior[..., size:])

    def _surprise(self, xp: Namespace, outputs: Array, log_spreads: Array, y: Array) -> Array:
        if self.is_binary:
            return cross_entropy(xp, outputs[..., 0], y)
        return _normal(xp, outputs[..., 0], log_spreads, y)


def _normal(xp: Namespace, means: Array, log_spreads: Array, values: Array) -> Array:
    bounded = _bounded(xp, log_spreads)
    return bounded + ((values - means) * xp.exp(-bounded)) ** 2 / 2


def _bounded(xp: Namespace, log_spreads: Array) -> Array:
    """Or a column that z explains exactly would drive the loss to minus infinity."""
    return _WIDEST_LOG_SPREAD * xp.tanh(log_spreads / _WIDEST_LOG_SPREAD)
