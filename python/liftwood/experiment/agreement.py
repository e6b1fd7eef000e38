"""Whether an experiment asks the question that a model was fitted to answer."""

from collections.abc import Sequence

from liftwood.errors import LiftwoodError, quoted, warn
from liftwood.experiment.experiment import Experiment


def shared_arms(arms: Sequence[str], goal: str, experiment: Experiment) -> list[str]:
    """Those of a model's `arms` that the experiment has. Another control or goal is refused."""
    if unknown := [arm for arm in experiment.arms if arm not in arms]:
        raise LiftwoodError(
            f"The treatment column {experiment.treatment!r} has {quoted(unknown)}, but the model "
            f"knows only the arms {quoted(arms)}. Rename those arms, or drop their rows."
        )
    for name, fitted, given in [
        ("control", arms[0], experiment.control),
        ("goal", goal, experiment.goal),
    ]:
        if fitted != given:
            raise LiftwoodError(
                f"The model was fitted with {name}={fitted!r}, but this experiment has "
                f"{name}={given!r}. Give both the same {name}."
            )
    if absent := [arm for arm in arms if arm not in experiment.arms]:
        warn(
            f"No row of this experiment got {quoted(absent)}, so the model is judged as if it "
            "could only recommend its other arms."
        )
    return [arm for arm in arms if arm not in absent]
