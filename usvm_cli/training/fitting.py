"""Formulate, solve and certify every machine of a model."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from usvm_cli.arrays import Ints
from usvm_cli.data import Dataset
from usvm_cli.errors import UsvmError
from usvm_cli.formulations import Classes, Rows
from usvm_cli.model import Machines
from usvm_cli.runtime import Progress, memory
from usvm_cli.solvers import Solver, Stacker
from usvm_cli.training.grouping import Group, groups_of
from usvm_cli.training.path import Path, Trial
from usvm_cli.training.scheduling import each_group
from usvm_cli.training.workspace import Workspace

_BYTES_A_MULTIPLIER = 100  # at the peak, while the model's coefficients are gathered


def fit(workspace: Workspace, trial: Trial) -> Machines:
    """Certified machines, on all the rows."""
    heard, silent = workspace.job.monitor, workspace.job.monitor.muted()
    lone = len(workspace.formulation(trial.settings).machines) == 1  # its engine reports for itself
    solver = Solver("auto", workspace.cache, heard if lone else silent, workspace.plan)
    progress = (silent if lone else heard).counter(1)
    (machines,) = _follow(workspace, [trial], np.empty(0, int), solver, progress)
    if isinstance(machines, UsvmError):
        raise machines
    return machines


def fit_fold(
    workspace: Workspace, trials: Sequence[Trial], held_out: Ints, gap: float, progress: Progress
) -> list[Machines | UsvmError]:
    """Each trial's machines without the `held_out` rows, to within `gap`; or why it has none."""
    solver = Solver("auto", workspace.cache, workspace.job.monitor.muted(), workspace.plan, gap)
    return _follow(workspace, trials, held_out, solver, progress)


def _follow(
    workspace: Workspace,
    trials: Sequence[Trial],
    held_out: Ints,
    solver: Solver,
    progress: Progress,
) -> list[Machines | UsvmError]:
    """Take each machine through the trials, each fit starting from the one before."""
    formulations = [workspace.formulation(trial.settings) for trial in trials]
    data = workspace.data.holding_out(held_out)
    rows = [Rows(data, trial.settings) for trial in trials]
    machines = formulations[0].machines
    failures: dict[int, UsvmError] = {}
    sizes: list[int] = []

    def follow(group: Group) -> dict[int, Machines]:
        cache, stacker = workspace.cache, None
        if group.is_stack:
            stacker = Stacker(cache, group.points, bool(solver.fold_gap))
        cache = cache.private(group.points) if stacker else cache.narrowed(group.points)
        own, fitted = [machines[number] for number in group.machines], {}
        path = Path(own, replace(solver, cache=cache), stacker)
        for place, trial in enumerate(trials):
            try:
                if place not in failures:
                    fitted[place] = path.step(formulations[place], rows[place], trial.share)
            except UsvmError as error:
                failures[place] = _blaming(error, path.at_work, machines, workspace.data)
                if solver.monitor.expired:
                    raise failures[place] from None
            progress(len(own) / len(machines) / len(trials))
        sizes.append(sum(one.starts[-1] for one in fitted.values()) // len(own))
        if len(sizes).bit_count() == 1 and len(sizes) < len(groups):
            _foresee_size(sum(sizes) / len(sizes), len(machines))
        return fitted

    limit = workspace.plan.stack_limit(workspace.matrix, formulations[0].machines_share_rows)
    groups = groups_of(machines, formulations, rows[0], limit)
    paths = each_group(follow, groups, workspace)
    order = np.concatenate([group.machines for group in groups]).argsort()

    def gathered(place: int) -> Machines:
        found = Machines.gathered([path[place] for path in paths], order)
        return found.scaled(rows[place].unit).shifted(np.array([-rows[place].origin]))

    return [failures.get(place) or gathered(place) for place in range(len(trials))]


def _blaming(
    error: UsvmError, classes: Classes, machines: list[Classes], data: Dataset
) -> UsvmError:
    if len(machines) == 1:
        return error
    names = [*map(data.target.format, data.classes), "the universum"]
    first, second, *_ = *(names[k] for k in classes), "the rest"
    return error.at(
        f"class {first} against {second} (machine {machines.index(classes) + 1} of {len(machines)})"
    )


def _foresee_size(multipliers: float, machines: int) -> None:
    """From the first machines, rather than run out of memory after the last."""
    purpose = f"{machines:,} machines of about {multipliers:,.0f} multipliers each"
    way_out = "use fewer rows or classes, or [[multiclass=rest]] with [[model=usvm]]"
    memory.require(_BYTES_A_MULTIPLIER * multipliers * machines, purpose, way_out)
