"""Neural uplift models. Fitting them needs the `neural` extra; scoring needs only NumPy."""

from liftwood.neural.models import CEVAE, DragonNet, NeuralModel, TARNet

__all__ = ["CEVAE", "DragonNet", "NeuralModel", "TARNet"]
