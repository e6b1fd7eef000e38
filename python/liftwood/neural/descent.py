"""The one compiled training loop. Nothing else imports JAX at the top."""

from contextlib import suppress
from functools import cache, lru_cache, partial
from threading import Lock
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import optax

from liftwood.neural.architecture import Architecture, Batch, Terms
from liftwood.neural.layers import Array, unpacked

_ADAM = optax.scale_by_adam(b2=0.99)
_OPTIONS: dict[str, Any] = {
    # Threads go to whole networks, whose products are too small to share out.
    "xla_cpu_multi_thread_eigen": False,
    # These more than halve the time to compile, and the loop runs as fast.
    "xla_backend_optimization_level": 1,
    "xla_cpu_use_fusion_emitters": False,
}
_LOOPS_KEPT = 32
# Or each thread of a first fit would compile its own copy.
_COMPILING = Lock()


class State(NamedTuple):
    weights: Array
    #: A moving average of `weights`, which is what gets judged and kept.
    average: Array
    adam: Any


class Pace(NamedTuple):
    learning_rate: Array
    #: The steps that the moving average spans.
    window: Array
    #: For each weight, the slopes of its penalties on size and on square.
    lasso: Array
    ridge: Array


def at_rest(weights: Array) -> State:
    zeros = np.zeros_like(weights)
    return State(weights, weights, optax.ScaleByAdamState(np.int32(0), zeros, zeros))


def descend(
    architecture: Architecture, state: State, batches: Batch, steps: int, pace: Pace, terms: Terms
) -> State:
    """A step of Adam on each of the first `steps` of a stack of batches."""
    given = (state, batches, np.int32(steps), pace, terms)
    leaves, tree = jax.tree.flatten(given)
    with _COMPILING:
        loop = compiled_loop(architecture, tree, tuple((x.shape, x.dtype) for x in leaves))
    return State(*loop(*given))


@lru_cache(_LOOPS_KEPT)
def compiled_loop(architecture: Architecture, tree: Any, types: tuple[Any, ...]) -> Any:
    given = tree.unflatten([np.empty(*each) for each in types])
    # Such small networks gain nothing on a GPU, whose sums are not repeatable. And the
    # caller's 64-bit mode would change the bits of Adam's corrections.
    with jax.default_device(jax.devices("cpu")[0]), jax.enable_x64(False):
        return jax.jit(partial(_descend, architecture)).lower(*given).compile(_known_options())


@cache
def _known_options() -> dict[str, Any]:
    """XLA's options come and go between releases."""
    probe, known = jax.jit(lambda x: x).lower(np.float32(0)), {}
    for name, value in _OPTIONS.items():
        with suppress(jax.errors.JaxRuntimeError):
            probe.compile({name: value})
            known[name] = value
    return known


def _descend(
    architecture: Architecture, state: State, batches: Batch, steps: Array, pace: Pace, terms: Terms
) -> Any:
    """Only batches come in, so the number of rows is no part of what is compiled."""
    layout = architecture.layout()

    def step(at: Array, state: State) -> State:
        batch = Batch(*(part[at] for part in batches))
        slopes = jax.grad(lambda weights: architecture.loss(jnp, weights, batch, terms))(
            unpacked(layout, state.weights)
        )
        # One vector makes the update one kernel, which is quicker to compile and to run.
        slope = jnp.concatenate([slopes[name].ravel() for name in layout])
        slope += pace.lasso * jnp.sign(state.weights) + pace.ridge * state.weights
        direction, adam = _ADAM.update(slope, state.adam)
        weights = state.weights - pace.learning_rate * direction
        share = jnp.maximum(1 / pace.window, 4 / (adam.count.astype(jnp.float32) + 3))
        return State(weights, state.average + share * (weights - state.average), adam)

    return jax.lax.fori_loop(0, steps, step, state)
