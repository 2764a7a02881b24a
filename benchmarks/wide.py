"""Fits on drawn dense rows of 200 to 1,500 features, beside oneDAL. The worst come first."""

import sklearnex.svm  # noqa: F401 - imported once, before each peer's process is forked

from benchmarks import peers
from benchmarks.drawn import Race, print_fits, time_ours
from benchmarks.problems import draw_wide

# Only so many of the seeds are used, since each problem takes seconds.
_PROBLEMS = 40

# oneDAL is stopped at this multiple of our time, which then counts as the ratio.
_PATIENCE = 6


def run(library):
    races = []
    for seed in library.seeds[:_PROBLEMS]:
        problem = draw_wide(seed)
        ours = time_ours(problem)
        patience = min(max(_PATIENCE * ours.fit, 1), 30)
        theirs = peers.onedal_alone(problem, None, patience)
        races.append(Race(problem.description, ours, [theirs] if theirs else [], patience, 0, True))
    print_fits("Wide dense fits", races)
    print(f"{sum(one.ratio >= 1.5 for one in races)} are at least 1.5 times as fast.")
