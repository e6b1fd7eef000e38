"""Causal embeddings: recommendations from a biased log and a small uniformly exposed sample."""

from liftwood.embeddings.evaluation import Quality
from liftwood.embeddings.metrics import auc, mse_lift, ndcg, nll_lift
from liftwood.embeddings.model import CausE
from liftwood.embeddings.simulation import Simulation, simulate
from liftwood.embeddings.splitting import Split, skew_split

__all__ = [
    "CausE",
    "Quality",
    "Simulation",
    "Split",
    "auc",
    "mse_lift",
    "ndcg",
    "nll_lift",
    "simulate",
    "skew_split",
]
