"""The jobs of `bench.accuracy`, which is imported late since it loads every peer."""

from importlib import import_module


def _late(name: str):
    return lambda: getattr(import_module("bench.accuracy"), name)()


JOBS = {name: _late(name.replace("-", "_")) for name in ("accuracy", "intervals", "cts-paper")}
