"""The heat map of a search."""

from collections import Counter
from statistics import median

import numpy as np
from matplotlib.figure import Figure
from matplotlib.patches import Rectangle

from usvm_cli.plots.style import as_text
from usvm_cli.settings import format_value
from usvm_cli.studies.candidates import Candidate
from usvm_cli.studies.tuning import Search


def draw_search(search: Search) -> Figure:
    """Over the two settings with the most values; each cell is the best over the others."""
    shown, scale = _comparable(search)
    cells = {
        candidate: {key: format_value(value) for key, value in candidate.description.items()}
        for candidate in shown
    }
    keys = list({key: None for cell in cells.values() for key in cell})
    values = {key: _ticks([cell.get(key, "-") for cell in cells.values()]) for key in keys}
    values[""] = ["-"]
    # A setting that was varied only at the best point would leave most of the map empty.
    uses = Counter(pair for cell in cells.values() for pair in cell.items())
    is_sparse = {key: median(uses[key, value] for value in values[key]) <= 1 for key in keys}
    keys.sort(key=lambda key: (is_sparse[key], -len(values[key])))
    across, down, *hidden = [*keys, "", ""]

    def cell_of(candidate: Candidate) -> tuple[int, ...]:
        return tuple(values[key].index(cells[candidate].get(key, "-")) for key in (down, across))

    scores = np.full((len(values[down]), len(values[across])), np.nan)
    for candidate in (one for one in reversed(search.ranking) if one in cells):  # the best last
        scores[place := cell_of(candidate)] = candidate.score

    size = np.clip([2.8 + 0.85 * scores.shape[1], 1.9 + 0.55 * scores.shape[0]], (6, 2.5), 30)
    figure = Figure(figsize=tuple(size), layout="constrained")
    axes = figure.subplots()
    colours = "viridis_r" if search.metric.is_loss else "viridis"
    image = axes.imshow(scores, cmap=colours, origin="lower", aspect="auto")
    for (row, column), score in np.ndenumerate(scores):
        if not np.isnan(score) and scores.size <= 900:
            light = np.dot(image.to_rgba(score)[:3], (0.3, 0.6, 0.1)) > 0.5
            ink = "black" if light else "white"
            axes.text(
                column,
                row,
                f"{score:#.3g}" if abs(score) < 100 else f"{score:,.0f}",
                ha="center",
                va="center",
                color=ink,
            )
    for row, column in {cell_of(one) for one in search.dropped if one in cells}:
        if np.isnan(scores[row, column]) and scores.size <= 900:
            axes.text(column, row, "ruled out", ha="center", va="center", color="0.5", size="small")
    corner = place[1] - 0.48, place[0] - 0.48
    axes.add_patch(Rectangle(corner, 0.96, 0.96, fill=False, edgecolor="red", linewidth=2))
    for axis, key in ((axes.xaxis, across), (axes.yaxis, down)):
        labels = list(map(as_text, values[key])) if key else []
        axis.set_ticks(range(len(labels)), labels)
        axis.set_label_text(key)
    others = [key for key in hidden if len(values[key]) > 1]
    note = f", at the best {' and '.join(others)}" if others else ""
    note += f", with scale {scale}" if scale else ""
    plain = f"\nbest plain SVM: {search.best_plain.score:.3f}" if search.best_plain else ""
    axes.set_title(f"Cross-validated {search.metric.name}{note}{plain}", fontsize="medium")
    if np.nanmin(scores) == np.nanmax(scores):  # the scale would spread to impossible values
        return figure
    figure.colorbar(image, label=search.metric.name)
    return figure


def _comparable(search: Search) -> tuple[list[Candidate], str | None]:
    """Where each scale has a grid of its own, only the winning one, and its name."""
    shown = [candidate for candidate in search.candidates if candidate.requested]
    scale = search.ranking[0].point.get("scale")
    own = [candidate for candidate in shown if candidate.point.get("scale") == scale]
    rests = [{repr(one.description | {"scale": None}) for one in part} for part in (shown, own)]
    return (shown, None) if rests[0] == rests[1] else (own, scale)


def _ticks(words: list[str]) -> list[str]:
    """Numbers in ascending order, and anything else in the order of the grid."""
    distinct = list(dict.fromkeys(words))
    try:
        return sorted(distinct, key=float)
    except ValueError:
        return distinct
