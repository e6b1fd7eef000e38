"""A tree, with its root on the left."""

from matplotlib.axes import Axes

from liftwood import arguments
from liftwood.experiment.goals import better_way
from liftwood.models import UpliftTree
from liftwood.models.rules import branches
from liftwood.reporting.plots import Plots, canvas
from liftwood.reporting.plots.canvas import ALARM, COLOURS, GREY, name

_DEEPEST = 6
_MOST_ARMS_SHOWN = 4


def tree(axes: Axes, model: UpliftTree, max_depth: int = 4) -> None:
    deepest = arguments.whole_number("max_depth", max_depth, 0, _DEEPEST)
    fitted, leaves = model.fitted_, []
    nodes, roles = fitted.predictor.ensemble.nodes(0), fitted.roles

    def draw(node: int, depth: int, condition: str) -> float:
        """Returns the node's height on the page."""
        size, values, split = nodes[node]
        if split is None or depth == deepest:
            leaves.append(depth)
            y = float(len(leaves))
        else:
            feature, left, _, right_bins = split
            sides = enumerate(branches(fitted, feature, right_bins))
            ends = [draw(left + side, depth + 1, text) for side, text in sides]
            y = sum(ends) / 2
            for end in ends:
                x = [depth, depth + 0.5, depth + 0.5, depth + 1]
                axes.plot(x, [y, y, end, end], color=GREY, linewidth=0.8)
        # The best arms first, since there may be no room for all.
        effects = sorted(
            zip(roles.arms[1:], values[1:], strict=True), key=lambda e: -roles.sign * e[1]
        )
        is_cut = split is not None and depth == deepest
        lines = [canvas.lines_of(condition, 28, 2), f"{size:,} rows" + ", split further" * is_cut]
        lines += [f"{name(arm, 18)} {effect:+.3g}" for arm, effect in effects[:_MOST_ARMS_SHOWN]]
        tint = COLOURS[0] if roles.sign * effects[0][1] > 0 else ALARM
        box = {"boxstyle": "round", "facecolor": "white", "edgecolor": tint}
        axes.text(
            depth, y, "\n".join(lines), ha="center", va="center", fontsize="x-small", bbox=box
        )
        return y

    draw(0, 0, "all rows")
    axes.set(xlim=(-0.5, max(leaves) + 0.5), ylim=(len(leaves) + 0.5, 0.5))
    axes.set_axis_off()
    box_height = 0.13 * (4 + min(len(roles.arms) - 1, _MOST_ARMS_SHOWN))
    canvas.resize(axes, 0.5 + box_height * len(leaves), max(2.1 * (max(leaves) + 1), 6))
    against = f"{name(roles.outcome)} against {name(roles.arms[0])}"
    canvas.label(axes, f"Effects on {against}; {better_way(roles.goal)} is better", "")


PLOTS: Plots = {UpliftTree: {"tree": tree}}
