"""What a goal, "max" or "min", means."""


def sign_of(goal: str) -> float:
    """What to multiply an effect by so that more is better."""
    return 1.0 if goal == "max" else -1.0


def better_way(goal: str) -> str:
    return "higher" if goal == "max" else "lower"
