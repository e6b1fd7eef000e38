"""Draws the README's picture.png from a simulated campaign: `python3 dev.py picture`."""

import io
from pathlib import Path

from matplotlib.figure import Figure
from PIL import Image

import liftwood as lw


def draw() -> Figure:
    train, test = lw.datasets.make_campaign(100_000).split(test_share=0.3)
    model = lw.AutoUplift().fit(train)
    policy = lw.Policy(model, value=40, cost={"discount": 1.5, "free_shipping": 1.0})
    figure = Figure(figsize=(11, 3.3), layout="constrained")
    left, right = figure.subplots(1, 2)
    lw.evaluate(model, test).plot("qini", ax=left)
    policy.budget_curve(test).plot(ax=right)
    for axes in (left, right):
        axes.spines[["top", "right"]].set_visible(False)
    return figure


if __name__ == "__main__":
    draw().savefig(image := io.BytesIO(), dpi=130)
    # A palette makes the file a third of the size.
    small = Image.open(image).convert("RGB").quantize(128, Image.Quantize.MAXCOVERAGE)
    small.save(Path(__file__).with_suffix(".png"), optimize=True)
