"""How far each treated arm's representations lie from the control's, within a batch."""

from liftwood.neural.layers import Array, Namespace

DISTANCES = ("mmd", "wasserstein")
_SINKHORN_STEPS = 10
# Distances are at most 2, so the kernel stays far above the least float32.
_SHARPNESS = 10.0
_TINY = 1e-12


def imbalance(xp: Namespace, distance: str, points: Array, masses: Array) -> Array:
    """The mean over treated arms. `points` have length 1, and `masses` are arms x rows."""
    totals = masses.sum(axis=1, keepdims=True)
    shares = masses / xp.maximum(totals, _TINY)
    measure = _squared_gap_of_means if distance == "mmd" else _transport_cost
    is_in_batch = (totals[1:, 0] > 0) & (totals[0, 0] > 0)
    return (measure(xp, points, shares[1:], shares[:1]) * is_in_batch).mean()


def _squared_gap_of_means(xp: Namespace, points: Array, treated: Array, control: Array) -> Array:
    return (((treated - control) @ points) ** 2).sum(axis=1)


def _transport_cost(xp: Namespace, points: Array, treated: Array, control: Array) -> Array:
    """The cost of Sinkhorn's plan, which is held fixed in the gradient."""
    from jax.lax import stop_gradient

    costs = xp.sqrt(xp.maximum(2 - 2 * points @ points.T, 1e-6))
    kernel = xp.exp(-_SHARPNESS * stop_gradient(costs))
    sent = treated
    for _ in range(_SINKHORN_STEPS):
        received = control / (sent @ kernel + _TINY)
        sent = treated / (received @ kernel + _TINY)
    return ((sent @ (kernel * costs)) * received).sum(axis=1)
