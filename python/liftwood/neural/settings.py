"""How to train, with every argument checked and every default settled."""

from dataclasses import dataclass


@dataclass(frozen=True, kw_only=True)
class Settings:
    networks: int
    validation_share: float
    batch_size: int
    learning_rate: float
    penalty: float
    max_epochs: int
    patience: int
    seed: int
    threads: int
    progress: bool | None
