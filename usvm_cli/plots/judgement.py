"""The picture of `evaluate`: a confusion matrix, and whichever curves the model has."""

import math
from typing import Any, NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from usvm_cli.arrays import Floats
from usvm_cli.errors import printable
from usvm_cli.plots import style
from usvm_cli.plots.regression import draw_regression
from usvm_cli.studies.judging import Evaluation

# Up to this many classes, each cell of the confusion matrix shows its count.
_MOST_CLASSES_WITH_COUNTS = 26

# The most classes that are named along an axis of the confusion matrix.
_MOST_NAMES = 50

# A class's name with more characters than this is shortened.
_LONGEST_NAME = 15

# The reliability diagram divides the probabilities into this many bins of equal width.
_BINS = 10

# A bin with fewer rows than this is not drawn, unless no bin has more.
_FEWEST_ROWS_IN_BIN = 5

# The width in inches of a curve's panel, and the least width of the confusion matrix.
_PANEL_WIDTH = 4.2

# The style of the line that a curve is compared with: chance, or perfect calibration.
_REFERENCE_LINE: dict[str, Any] = {"color": "0.6", "linestyle": "dashed", "linewidth": 1.0}


class _Positives(NamedTuple):
    """The weighted counts of true and false positives.

    The arrays follow a falling threshold from no rows to all rows. The last two fields are for
    the model's own predictions.
    """

    true: Floats
    false: Floats
    model_true: float
    model_false: float


def draw_evaluation(judged: Evaluation) -> Figure:
    """Return the figure of a model's predictions against the true labels."""
    if len(judged.model.target.predictable):
        figure = _classification_figure(judged)
    else:
        figure = _regression_figure(judged)
    figure.suptitle(judged.model.description, fontsize="medium", wrap=True)
    return figure


def _regression_figure(judged: Evaluation) -> Figure:
    figure = Figure(figsize=(6.4, 5.4), layout="constrained")
    truth, decision, weights, _ = judged.predictions
    scored = weights > 0
    panel = figure.subfigures(squeeze=False)[0, 0]
    draw_regression(panel, judged.model, truth[scored], decision.scores[scored])
    return figure


def _classification_figure(judged: Evaluation) -> Figure:
    panels = [_draw_confusion]
    if judged.results.get("auc") is not None:
        panels += [_draw_roc, _draw_precision]
    if judged.model.settings.probability:
        panels.append(_draw_reliability)
    class_count = len(judged.model.target.predictable)
    matrix_width = float(np.clip(0.33 * class_count + 2, _PANEL_WIDTH, 11))
    widths = [matrix_width] + [_PANEL_WIDTH for _ in panels[1:]]
    figure = Figure(figsize=(max(sum(widths), 6), matrix_width + 0.7), layout="constrained")
    all_axes = figure.subplots(1, len(panels), squeeze=False, width_ratios=widths)[0]
    for draw, axes in zip(panels, all_axes, strict=True):
        axes.set_box_aspect(1)
        draw(axes, judged)
    return figure


def _draw_confusion(axes: Axes, judged: Evaluation) -> None:
    """Draw the confusion matrix, with each cell shaded by its fraction of the true class."""
    counts = np.array(judged.results["confusion"])
    names = [style.as_text(_shortened(word)) for word in judged.model.target.words]
    fractions = counts / np.maximum(counts.sum(axis=1, keepdims=True), 1)
    # The square root makes rare confusions visible.
    axes.imshow(np.sqrt(fractions), cmap="Blues", vmin=0, vmax=1)
    size = "medium" if len(names) <= 10 else "x-small"
    if len(names) <= _MOST_CLASSES_WITH_COUNTS:
        for row, column in zip(*np.nonzero(counts), strict=True):
            colour = "white" if fractions[row, column] > 0.35 else "black"
            text = f"{counts[row, column]:,}"
            axes.text(column, row, text, ha="center", va="center", color=colour, size=size)
    ticks = range(0, len(names), math.ceil(len(names) / _MOST_NAMES))
    labels = [names[index] for index in ticks]
    are_crowded = sum(map(len, labels)) > 25 + len(labels)
    axes.set_xticks(ticks, labels, size=size, rotation=90 if are_crowded else 0)
    axes.set_yticks(ticks, labels, size=size)
    axes.set(xlabel="predicted class", ylabel="true class", title="Confusion matrix")


def _shortened(name: str) -> str:
    return name if len(name) <= _LONGEST_NAME else f"{name[: _LONGEST_NAME - 1]}…"


def _draw_roc(axes: Axes, judged: Evaluation) -> None:
    """Draw the ROC curve, with a dot where the model operates."""
    true, false, model_true, model_false = _positives(judged)
    axes.plot([0, 1], [0, 1], **_REFERENCE_LINE)
    axes.plot(false / false[-1], true / true[-1], color=style.PALETTE[0])
    axes.plot(
        model_false / false[-1],
        model_true / true[-1],
        "o",
        color=style.PALETTE[1],
        label="the model's operating point",
    )
    axes.set(
        xlabel="false positive rate",
        ylabel=f"recall of {_positive_name(judged)}",
        title=f"ROC, area {judged.measure('auc'):.3f}",
    )
    axes.legend(loc="lower right", frameon=False)


def _draw_precision(axes: Axes, judged: Evaluation) -> None:
    """Draw the precision-recall curve, with a dot where the model operates."""
    true, false, model_true, model_false = _positives(judged)
    axes.axhline(true[-1] / (true[-1] + false[-1]), **_REFERENCE_LINE)
    precision = true[1:] / (true + false)[1:]
    axes.step(true / true[-1], np.append(precision[0], precision), color=style.PALETTE[0])
    model_precision = model_true / (model_true + model_false or 1)
    axes.plot(model_true / true[-1], model_precision, "o", color=style.PALETTE[1])
    axes.set(
        xlabel=f"recall of {_positive_name(judged)}",
        ylabel="precision",
        title=f"Average precision {judged.measure('average_precision'):.3f}",
        ylim=(-0.05, 1.05),
    )


def _draw_reliability(axes: Axes, judged: Evaluation) -> None:
    """Draw observed frequencies against predicted probabilities, with standard errors.

    The probability is that of the positive class, or among many classes of each row's likeliest.
    """
    truth, decision, weights, _ = judged.predictions
    log_probabilities = decision.log_probabilities
    assert log_probabilities is not None
    class_count = len(judged.model.classes)
    rows = np.flatnonzero((weights > 0) & (truth < class_count))
    if class_count == 2:
        classes = np.full(len(rows), _positive_index(judged))
        class_name = _positive_name(judged)
    else:
        classes = log_probabilities[rows].argmax(axis=1)
        class_name = "the likeliest class"
    probabilities = np.exp(log_probabilities[rows, classes])
    bins = np.minimum(probabilities * _BINS, _BINS - 1).astype(int)
    sizes = np.bincount(bins)
    kept = sizes >= min(_FEWEST_ROWS_IN_BIN, int(sizes.max()))
    predicted = np.bincount(bins, probabilities)[kept] / sizes[kept]
    observed = np.bincount(bins, truth[rows] == classes)[kept] / sizes[kept]
    errors = np.sqrt(predicted * (1 - predicted) / sizes[kept])
    axes.plot([0, 1], [0, 1], **_REFERENCE_LINE)
    axes.errorbar(predicted, observed, errors, marker="o", color=style.PALETTE[0], elinewidth=0.8)
    axes.set(
        xlabel=f"probability of {class_name}",
        ylabel="observed frequency",
        title="Reliability",
        ylim=(-0.05, 1.05),
    )


def _positives(judged: Evaluation) -> _Positives:
    positive = _positive_index(judged)
    truth, decision, weights, _ = judged.predictions
    true, false = judged.metric("auc").curve(truth, decision, weights)
    predicted_positive = np.bincount(truth, weights * (decision.classes == positive), 2)
    return _Positives(true, false, predicted_positive[positive], predicted_positive[1 - positive])


def _positive_index(judged: Evaluation) -> int:
    return 1 if judged.positive is None else judged.positive


def _positive_name(judged: Evaluation) -> str:
    return style.as_text(printable(judged.model.target.words[_positive_index(judged)]))
