"""The heat map of a search."""

from collections import Counter
from statistics import median

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.image import AxesImage
from matplotlib.patches import Rectangle

from usvm_cli.arrays import Floats
from usvm_cli.plots.style import as_text
from usvm_cli.settings import format_value
from usvm_cli.studies.candidates import Candidate
from usvm_cli.studies.exploration import Exploration
from usvm_cli.studies.search import Search

# A map with more cells than this has no text in them.
_MOST_CELLS_WITH_TEXT = 900

# The weights of red, green and blue in a colour's brightness.
_LUMINANCE = (0.3, 0.6, 0.1)

# What stands for the value of a setting that a candidate does not have.
_NO_VALUE = "-"

# What stands for the setting along an axis, when fewer than two were searched.
_NO_SETTING = ""


class _Layout:
    """Which settings run along the map's two axes, and which cell each candidate is in."""

    def __init__(self, candidates: list[Candidate], by_kernel: bool) -> None:
        """With `by_kernel`, each kernel has a row, and another for its learnt column weights."""
        self.settings_of = {
            candidate: _settings_shown(candidate, by_kernel) for candidate in candidates
        }
        points = self.settings_of.values()
        names = list(dict.fromkeys(name for point in points for name in point))
        self.ticks = {
            name: _ticks([point.get(name, _NO_VALUE) for point in points]) for name in names
        }
        self.ticks[_NO_SETTING] = [_NO_VALUE]
        # A setting that was varied only at the best point would leave most of the map empty.
        uses = Counter(pair for point in points for pair in point.items())
        is_sparse = {
            name: median(uses[name, value] for value in self.ticks[name]) <= 1 for name in names
        }
        names.sort(key=lambda name: (is_sparse[name], -len(self.ticks[name])))
        if by_kernel:
            names.sort(key=lambda name: (name != "cost", name != "kernel"))
        self.across, self.down, *others = [*names, _NO_SETTING, _NO_SETTING]
        # These settings vary but have no axis.
        self.hidden = [name for name in others if len(self.ticks[name]) > 1]

    def cells(self, candidates: list[Candidate]) -> list[tuple[int, int, Candidate]]:
        """Return the row, the column and the candidate, for each of these that is on the map."""
        cells = []
        for candidate in candidates:
            if candidate in self.settings_of:
                point = self.settings_of[candidate]
                row = self.ticks[self.down].index(point.get(self.down, _NO_VALUE))
                column = self.ticks[self.across].index(point.get(self.across, _NO_VALUE))
                cells.append((row, column, candidate))
        return cells


def _settings_shown(candidate: Candidate, by_kernel: bool) -> dict[str, str]:
    shown = {name: format_value(value) for name, value in candidate.description.items()}
    if by_kernel:
        shown["kernel"] = candidate.trial.settings.kernel
        if shown.pop("column_weights", None):
            shown["kernel"] += ", learnt weights"
    return shown


def draw_search(search: Search) -> Figure:
    """Return a heat map over the two settings with the most values, with the winner framed.

    Each cell shows the best score over all the other settings.
    """
    shown, scale = _comparable(search)
    layout = _Layout(shown, by_kernel=isinstance(search, Exploration))
    scores = np.full((len(layout.ticks[layout.down]), len(layout.ticks[layout.across])), np.nan)
    ranked = layout.cells(search.ranking)
    for row, column, candidate in reversed(ranked):  # the best of each cell is written last
        scores[row, column] = candidate.score

    inches = np.clip([2.8 + 0.85 * scores.shape[1], 1.9 + 0.55 * scores.shape[0]], (6, 2.5), 30)
    figure = Figure(figsize=tuple(inches), layout="constrained")
    axes = figure.subplots()
    colours = "viridis_r" if search.metric.is_loss else "viridis"
    image = axes.imshow(scores, cmap=colours, origin="lower", aspect="auto")
    if scores.size <= _MOST_CELLS_WITH_TEXT:
        dropped = {(row, column) for row, column, _ in layout.cells(search.dropped)}
        _write_cells(axes, image, scores, dropped)
    best_row, best_column, _ = ranked[0]
    corner = best_column - 0.48, best_row - 0.48
    axes.add_patch(Rectangle(corner, 0.96, 0.96, fill=False, edgecolor="red", linewidth=2))
    for axis, name in ((axes.xaxis, layout.across), (axes.yaxis, layout.down)):
        labels = [] if name == _NO_SETTING else [as_text(tick) for tick in layout.ticks[name]]
        axis.set_ticks(range(len(labels)), labels)
        axis.set_label_text(name)
    axes.set_title(_title(search, layout.hidden, scale), fontsize="medium")
    # If all the scores are equal, a colour bar would spread to impossible values.
    if np.nanmin(scores) != np.nanmax(scores):
        figure.colorbar(image, label=search.metric.name)
    return figure


def _write_cells(
    axes: Axes, image: AxesImage, scores: Floats, dropped: set[tuple[int, int]]
) -> None:
    """Write each cell's score, or "ruled out" where the first fold dropped its candidates."""
    for (row, column), score in np.ndenumerate(scores):
        if not np.isnan(score):
            is_light = np.dot(image.to_rgba(score)[:3], _LUMINANCE) > 0.5
            colour = "black" if is_light else "white"
            text = f"{score:#.3g}" if abs(score) < 100 else f"{score:,.0f}"
            axes.text(column, row, text, ha="center", va="center", color=colour)
        elif (row, column) in dropped:
            axes.text(column, row, "ruled out", ha="center", va="center", color="0.5", size="small")


def _title(search: Search, hidden: list[str], scale: str | None) -> str:
    title = f"Cross-validated {search.metric.name}"
    if len(hidden) > 2:
        title += ", at the best of the other settings"
    elif hidden:
        title += f", at the best {' and '.join(hidden)}"
    if scale:
        title += f", with scale {scale}"
    if search.best_plain and search.gain:
        title += f"\nbest plain SVM: {search.best_plain.score:.3f}"
    return title


def _comparable(search: Search) -> tuple[list[Candidate], str | None]:
    """Return the candidates that can share one map, and their scale if others are left out.

    Where each scale has a grid of its own, only the winner's is drawn.
    """
    requested = [candidate for candidate in search.candidates if candidate.requested]
    scale = search.ranking[0].point.get("scale")
    at_scale = [candidate for candidate in requested if candidate.point.get("scale") == scale]
    is_one_grid = _points_without_scale(requested) == _points_without_scale(at_scale)
    if is_one_grid or isinstance(search, Exploration):
        return requested, None
    return at_scale, scale


def _points_without_scale(candidates: list[Candidate]) -> set[str]:
    return {repr(candidate.description | {"scale": None}) for candidate in candidates}


def _ticks(values: list[str]) -> list[str]:
    """Return the distinct values: ascending if they are numbers, or else in the grid's order."""
    distinct = list(dict.fromkeys(values))
    try:
        return sorted(distinct, key=float)
    except ValueError:
        return distinct
