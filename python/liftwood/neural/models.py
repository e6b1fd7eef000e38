"""TARNet, DragonNet and CEVAE as uplift models."""

from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from importlib import import_module
from math import ceil
from typing import Any

import numpy as np
import polars as pl

from liftwood import arguments
from liftwood.engine import Census, Predictor
from liftwood.engine.crossfit import remembered
from liftwood.engine.formula import constant, outputs_of
from liftwood.engine.scoring import Scores
from liftwood.errors import LiftwoodError, missing_extra, quoted
from liftwood.experiment import Experiment
from liftwood.experiment.learning import MOST_BINS, binned
from liftwood.models.base import Keep, UpliftModel
from liftwood.models.estimator import or_default
from liftwood.models.fitted import Fitted
from liftwood.neural.architecture import Architecture, Terms
from liftwood.neural.balance import DISTANCES
from liftwood.neural.latent import DRAWS_IN_SET, Latent
from liftwood.neural.network import Networks
from liftwood.neural.representation import Balanced, Dragon
from liftwood.neural.sample import Sample
from liftwood.neural.settings import Settings
from liftwood.neural.targeting import targeted_effects
from liftwood.tables import Frame, Rows

_MOST_LAYERS = 16
_MOST_UNITS = 2_048
_MOST_WEIGHTS = 50_000_000
_FEW_ROWS = 5_000
_PATIENT_STEPS = 150
_LEAST_PATIENCE = 4


@dataclass(repr=False, eq=False, kw_only=True)
class NeuralModel(UpliftModel):
    """
    Args:
        shared_layers: The units in each layer that all arms share.
        head_layers: The units in each hidden layer of an arm's head.
        n_networks: How many networks are averaged. Each holds out other rows.
        validation_share: The share of rows that each network holds out, to stop early.
        penalty: Scales the penalties on the weights. They weaken as the rows grow.
        learning_rate: Adam's.
        batch_size: By default 64, or 256 from 5,000 rows.
        max_epochs: The most passes over the rows.
        patience: Epochs without a gain before stopping. By default 150 steps, and 4 or more.
        random_state: The seed. The same seed gives the same bits at any `n_jobs`.
        n_jobs: Threads, one for each network at most. None or -1 uses every core.
        progress: Whether to show a bar. By default it appears on long fits in a terminal.
    """

    shared_layers: Sequence[int] = (64, 64)
    head_layers: Sequence[int] = (32,)
    n_networks: int = 4
    validation_share: float = 0.25
    penalty: float = 1.0
    learning_rate: float = 0.005
    batch_size: int | None = None
    max_epochs: int = 300
    patience: int | None = None
    random_state: int = 0
    n_jobs: int | None = None
    progress: bool | None = None

    def __init_subclass__(cls) -> None:
        cls.__doc__ = f"{cls.__doc__}\n{NeuralModel.__doc__}"

    @abstractmethod
    def _plan(
        self, experiment: Experiment, sample: Sample, shape: dict[str, Any]
    ) -> tuple[Architecture, Terms]:
        """`shape` holds the fields that every architecture has."""

    def _weighted(self, sample: Sample) -> Sample:
        return sample

    def _details(
        self, experiment: Experiment, networks: Networks, sample: Sample
    ) -> dict[str, Any]:
        return {}

    def _fit(self, experiment: Experiment) -> Fitted:
        settings = self._settings(len(experiment))
        sizes = {
            "trunk_sizes": layer_sizes("shared_layers", self.shared_layers, 1),
            "head_sizes": layer_sizes("head_layers", self.head_layers, 0),
        }
        _require_extra(type(self).__name__)
        from liftwood.neural.training import train

        rows = remembered(
            experiment.memo,
            ("bins", MOST_BINS),
            lambda: binned(experiment, MOST_BINS, settings.threads),
        )
        sample = self._weighted(Sample.of(experiment, rows.binning.schema))
        shape = {"inputs": sample.x.shape[1], "arms": len(sample.places)}
        architecture, terms = self._plan(
            experiment, sample, {**shape, **sizes, "is_binary": sample.is_binary}
        )
        if (count := architecture.size * settings.networks) > _MOST_WEIGHTS:
            raise LiftwoodError(
                f"The networks would have {count:,} weights, and the limit is {_MOST_WEIGHTS:,}. "
                "Make shared_layers, head_layers or n_networks smaller."
            )
        terms = {name: np.asarray(value, dtype=np.float32) for name, value in terms.items()}
        trained = train(architecture, sample, terms, settings)
        networks = Networks(sample.design, architecture, trained.vectors, sample.places)
        control, *treated = outputs_of(networks)
        spread = constant(sample.spread)
        outputs = [control * spread + constant(sample.centre)]
        outputs += [(arm - control) * spread for arm in treated]
        details = {"losses": trained.losses, **self._details(experiment, networks, sample)}
        return Fitted.of(experiment, Predictor.of(rows.binning, outputs), rows, details)

    def _settings(self, rows: int) -> Settings:
        share = arguments.number("validation_share", self.validation_share, 0, 0.5, "(]")
        usual_size = 64 if rows < _FEW_ROWS else 256
        size = arguments.whole_number(
            "batch_size", or_default(self.batch_size, usual_size), 2, 8_192
        )
        steps_in_epoch = ceil(rows * (1 - share) / size)
        usual_patience = max(round(_PATIENT_STEPS / steps_in_epoch), _LEAST_PATIENCE)
        return Settings(
            networks=arguments.whole_number("n_networks", self.n_networks, 1, 100),
            validation_share=share,
            batch_size=size,
            learning_rate=arguments.number("learning_rate", self.learning_rate, 0, 1, "(]"),
            penalty=arguments.number("penalty", self.penalty, 0, 1e6),
            max_epochs=arguments.count("max_epochs", self.max_epochs),
            patience=arguments.count("patience", or_default(self.patience, usual_patience)),
            seed=arguments.seed(self.random_state),
            threads=self._threads,
            progress=self._progress,
        )

    @property
    def history_(self) -> pl.DataFrame:
        """The `validation_loss` after each `epoch`. The weights of the lowest are the model's."""
        losses = self.fitted_.details["losses"]
        return pl.DataFrame({"epoch": range(len(losses)), "validation_loss": losses})

    @property
    def _networks(self) -> Networks:
        (networks,) = self.fitted_.predictor.sources
        assert isinstance(networks, Networks)
        return networks


@dataclass(repr=False, eq=False, kw_only=True)
class TARNet(NeuralModel):
    """A shared representation and a head for each arm (Shalit, Johansson and Sontag 2017).

    `balance` above 0 makes it counterfactual regression (CFR): it weighs a penalty on the
    `distance` between the arms' representations, "wasserstein" (the default) or "mmd".
    """

    balance: float = 0.0
    distance: str | None = None

    def _weighted(self, sample: Sample) -> Sample:
        """Every arm weighs the same in all."""
        totals = sample.totals()
        factors = (totals.mean() / totals).astype(np.float32)
        return replace(sample, weights=sample.weights * factors[sample.arms])

    def _plan(
        self, experiment: Experiment, sample: Sample, shape: dict[str, Any]
    ) -> tuple[Architecture, Terms]:
        balance = arguments.number("balance", self.balance, 0, 1e6)
        if not balance and self.distance is not None:
            raise LiftwoodError("distance does nothing while balance is 0. Give balance above 0.")
        distance = arguments.choice("distance", or_default(self.distance, "wasserstein"), DISTANCES)
        return Balanced(**shape, distance=distance if balance else None), {"balance": balance}


@dataclass(repr=False, eq=False, kw_only=True)
class DragonNet(NeuralModel):
    """TARNet with a head for the propensities, and targeted regularisation (Shi et al. 2019).

    `propensity_weight` and `targeted_weight` weigh those two terms of the loss.
    """

    propensity_weight: float = 1.0
    targeted_weight: float = 1.0

    def _plan(
        self, experiment: Experiment, sample: Sample, shape: dict[str, Any]
    ) -> tuple[Architecture, Terms]:
        chances = arguments.number("propensity_weight", self.propensity_weight, 0, 1e6, "(]")
        targeted = arguments.number("targeted_weight", self.targeted_weight, 0, 1e6)
        return Dragon(**shape), {"propensity_weight": chances, "targeted_weight": targeted}

    def _details(
        self, experiment: Experiment, networks: Networks, sample: Sample
    ) -> dict[str, Any]:
        is_balanced = experiment.propensity == "given" and not experiment.has_constant_chances
        return {"average_effects": targeted_effects(networks, sample), "is_balanced": is_balanced}

    @property
    def average_effect_(self) -> dict[str, float]:
        """Each treated arm's targeted average effect, over the training rows with overlap."""
        effects = dict(zip(self.arms_[1:], self.fitted_.details["average_effects"], strict=True))
        if apart := [arm for arm, effect in effects.items() if effect is None]:
            raise LiftwoodError(
                f"The features all but settle who got {quoted(apart)} rather than the control, so "
                "there is no average effect to estimate. Exclude any that follow from the arm."
            )
        return effects

    def predict_propensities(self, data: Experiment | Rows, keep: Keep = ()) -> Frame:
        """`propensity_<arm>` for every arm, control first."""
        if self.fitted_.details["is_balanced"]:
            raise LiftwoodError(
                "The given propensities weighted the rows until the arms were alike, so the "
                "network learnt none. Use the given ones, or fit with propensity='estimate'."
            )
        networks, names = self._networks, [f"propensity_{arm}" for arm in self.arms_]
        assert isinstance(networks.architecture, Dragon)
        compute = partial(networks.of_columns, networks.architecture.chances)

        def present(chances: Scores) -> pl.DataFrame:
            return pl.DataFrame(dict(zip(names, chances, strict=True)))

        return self._frame(data, keep, compute, present, Census())


@dataclass(repr=False, eq=False, kw_only=True)
class CEVAE(NeuralModel):
    """A variational autoencoder, for features that are proxies of a hidden confounder (Louizos et
    al. 2017).

    The confounder has `latent_size` dimensions. A score averages `n_draws` fixed draws of it for
    each arm and network.
    """

    # Its loss settles slowly, and each of its networks costs as much as two of TARNet's.
    n_networks: int = 2
    learning_rate: float = 0.015
    latent_size: int = 20
    n_draws: int = 8

    def _plan(
        self, experiment: Experiment, sample: Sample, shape: dict[str, Any]
    ) -> tuple[Architecture, Terms]:
        architecture = Latent(
            **shape,
            latent_size=arguments.whole_number("latent_size", self.latent_size, 1, _MOST_UNITS),
            draws=arguments.whole_number("n_draws", self.n_draws, DRAWS_IN_SET, 1_000),
            is_confounded=experiment.propensity == "estimate",
        )
        low, high = sample.x.min(axis=0), sample.x.max(axis=0)
        has_two_values = ((sample.x == low) | (sample.x == high)).all(axis=0)
        terms = {"is_flag": has_two_values & (low < high), "is_number": ~has_two_values}
        return architecture, {**terms, "midpoints": (low + high) / 2}


def layer_sizes(name: str, sizes: object, least: int) -> tuple[int, ...]:
    if not isinstance(sizes, list | tuple) or not least <= len(sizes) <= _MOST_LAYERS:
        raise LiftwoodError(
            f"{name} must list the units of {least} to {_MOST_LAYERS} layers, such as (64, 64), "
            f"not {sizes!r}."
        )
    return tuple(arguments.whole_number(f"Each of {name}", size, 1, _MOST_UNITS) for size in sizes)


def _require_extra(model: str) -> None:
    try:
        import_module("jax")
        import_module("optax")
    except ImportError as error:
        raise missing_extra(f"Fitting {model}", "neural") from error
