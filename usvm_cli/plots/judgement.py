"""A model's answers against the truth: confusions, and whichever curves it has."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from usvm_cli.arrays import Floats
from usvm_cli.errors import printable
from usvm_cli.plots import style
from usvm_cli.plots.regression import draw_regression
from usvm_cli.studies.judging import Judged

_MOST_COUNTS, _MOST_NAMES = 26, 50  # classes, up to which each cell or each class has its text
_BINS, _FEWEST = 10, 5  # and the rows of one that is worth drawing
_CHANCE: dict[str, Any] = {"color": "0.6", "linestyle": "dashed", "linewidth": 1.0}


def draw_judgement(judged: Judged) -> Figure:
    model, size = judged.model, len(judged.model.target.predictable)
    if not size:
        figure, scored = (
            Figure(figsize=(6.4, 5.4), layout="constrained"),
            judged.predictions.weights > 0,
        )
        draw_regression(
            figure.subfigures(squeeze=False)[0, 0],
            model,
            judged.predictions.truth[scored],
            judged.predictions.decision.scores[scored],
        )
    else:
        panels = [_draw_confusion]
        panels += [_draw_roc, _draw_precision] * (judged.figures.get("auc") is not None)
        panels += [_draw_reliability] * model.settings.probability
        first = float(np.clip(0.33 * size + 2, 4.2, 11))
        widths = [first, *[4.2] * (len(panels) - 1)]
        figure = Figure(figsize=(max(sum(widths), 6), first + 0.7), layout="constrained")
        for draw, axes in zip(
            panels,
            figure.subplots(1, len(panels), squeeze=False, width_ratios=widths)[0],
            strict=True,
        ):
            axes.set_box_aspect(1)
            draw(axes, judged)
    figure.suptitle(model.description, fontsize="medium")
    return figure


def _draw_confusion(axes: Axes, judged: Judged) -> None:
    counts = np.array(judged.figures["confusion"])
    words = [
        style.as_text(word if len(word) < 16 else f"{word[:14]}…")
        for word in judged.model.target.words
    ]
    shares = counts / np.maximum(counts.sum(axis=1, keepdims=True), 1)
    axes.imshow(np.sqrt(shares), cmap="Blues", vmin=0, vmax=1)  # the root shows rare confusions
    size = "medium" if len(words) <= 10 else "x-small"
    for row, column in zip(*np.nonzero(counts * (len(words) <= _MOST_COUNTS)), strict=True):
        ink = "white" if shares[row, column] > 0.35 else "black"
        axes.text(
            column, row, f"{counts[row, column]:,}", ha="center", va="center", color=ink, size=size
        )
    places = range(0, len(words), -(-len(words) // _MOST_NAMES))
    names = [words[place] for place in places]
    axes.set_xticks(
        places, names, size=size, rotation=90 * (sum(map(len, names)) > 25 + len(names))
    )
    axes.set_yticks(places, names, size=size)
    axes.set(xlabel="answer", ylabel="true class", title="Confusions")


def _draw_roc(axes: Axes, judged: Judged) -> None:
    (hits, misses), (found, wrong) = _counts(judged)
    axes.plot([0, 1], [0, 1], **_CHANCE)
    axes.plot(misses / misses[-1], hits / hits[-1], color=style.PALETTE[0])
    axes.plot(
        wrong / misses[-1],
        found / hits[-1],
        "o",
        color=style.PALETTE[1],
        label="the model's answers",
    )
    axes.set(
        xlabel="false positive rate",
        ylabel=f"recall of {_positive(judged)}",
        title=f"ROC, area {judged.measure('auc'):.3f}",
    )
    axes.legend(loc="lower right", frameon=False)


def _draw_precision(axes: Axes, judged: Judged) -> None:
    (hits, misses), (found, wrong) = _counts(judged)
    axes.axhline(hits[-1] / (hits[-1] + misses[-1]), **_CHANCE)
    precision = hits[1:] / (hits + misses)[1:]
    axes.step(hits / hits[-1], np.append(precision[0], precision), color=style.PALETTE[0])
    axes.plot(found / hits[-1], found / (found + wrong or 1), "o", color=style.PALETTE[1])
    title = f"Average precision {judged.measure('average_precision'):.3f}"
    axes.set(
        xlabel=f"recall of {_positive(judged)}", ylabel="precision", title=title, ylim=(-0.05, 1.05)
    )


def _draw_reliability(axes: Axes, judged: Judged) -> None:
    """Of the positive class, or among many classes of each row's likeliest."""
    truth, decision, weights, _ = judged.predictions
    logs, count = decision.log_probabilities, len(judged.model.classes)
    assert logs is not None
    rows = np.flatnonzero((weights > 0) & (truth < count))
    about = np.full(len(rows), _positive_place(judged)) if count == 2 else logs[rows].argmax(axis=1)
    chances, right = np.exp(logs[rows, about]), truth[rows] == about
    bins = np.minimum(chances * _BINS, _BINS - 1).astype(int)
    sizes = np.bincount(bins)
    kept = sizes >= min(_FEWEST, sizes.max())
    stated, seen = (np.bincount(bins, one)[kept] / sizes[kept] for one in (chances, right))
    errors = np.sqrt(stated * (1 - stated) / sizes[kept])
    axes.plot([0, 1], [0, 1], **_CHANCE)
    axes.errorbar(stated, seen, errors, marker="o", color=style.PALETTE[0], elinewidth=0.8)
    whose = _positive(judged) if count == 2 else "the likeliest class"
    axes.set(
        xlabel=f"probability of {whose}",
        ylabel="how often it was so",
        title="Reliability",
        ylim=(-0.05, 1.05),
    )


def _counts(judged: Judged) -> tuple[tuple[Floats, Floats], Floats]:
    """The positives and the others that each boundary takes; and that the model's own does."""
    positive, (truth, decision, weights, _) = _positive_place(judged), judged.predictions
    flagged = np.bincount(truth, weights * (decision.classes == positive), 2)
    return judged.metric("auc").curve(truth, decision, weights), flagged[[positive, 1 - positive]]


def _positive_place(judged: Judged) -> int:
    return 1 if judged.positive is None else judged.positive


def _positive(judged: Judged) -> str:
    return style.as_text(printable(judged.model.target.words[_positive_place(judged)]))
