"""Formulate, solve and certify every machine of a model."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from usvm_cli.arrays import Ints
from usvm_cli.data import Dataset
from usvm_cli.errors import UsvmError
from usvm_cli.formulations import ClassIndices, Rows
from usvm_cli.kernels import PartBlocks
from usvm_cli.model import Machines
from usvm_cli.runtime import Progress, memory
from usvm_cli.solvers import BatchSolver, Solver
from usvm_cli.training.grouping import Group, groups_of
from usvm_cli.training.path import Path, Trial
from usvm_cli.training.scheduling import each_group
from usvm_cli.training.workspace import Workspace

# The memory that each multiplier takes at the peak, while the model's coefficients are gathered.
_BYTES_PER_MULTIPLIER = 100


def fit(workspace: Workspace, trial: Trial) -> Machines:
    """Return certified machines that are fitted to all the rows."""
    monitor = workspace.job.monitor
    # A single machine's engine reports its own progress. Several machines are counted instead.
    if len(workspace.formulation(trial.settings).machines) == 1:
        engine_monitor, progress = monitor, monitor.muted().counter(1)
    else:
        engine_monitor, progress = monitor.muted(), monitor.counter(1)
    solver = Solver("auto", workspace.cache, engine_monitor, workspace.plan)
    (machines,) = _fit_trials(workspace, [trial], np.empty(0, int), solver, progress)
    if isinstance(machines, UsvmError):
        raise machines
    return machines


def fit_fold(
    workspace: Workspace, trials: Sequence[Trial], held_out: Ints, gap: float, progress: Progress
) -> list[Machines | UsvmError]:
    """Fit each trial to within `gap` without the `held_out` rows. A failure gives its error."""
    solver = Solver("auto", workspace.cache, workspace.job.monitor.muted(), workspace.plan, gap)
    return _fit_trials(workspace, trials, held_out, solver, progress)


def _fit_trials(
    workspace: Workspace,
    trials: Sequence[Trial],
    held_out: Ints,
    solver: Solver,
    progress: Progress,
) -> list[Machines | UsvmError]:
    """Take each group of machines through the trials, and return each trial's machines or error."""
    formulations = [workspace.formulation(trial.settings) for trial in trials]
    data = workspace.data.holding_out(held_out)
    rows = [Rows(data, trial.settings) for trial in trials]
    machines = formulations[0].machines
    groups = groups_of(machines, formulations, rows[0], workspace.batch_limit(trials[0].settings))
    precision = workspace.matrix.hints.precision if solver.fold_gap else np.float64
    blocks = PartBlocks(solver.cache, precision, [each.parts for each in groups if each.is_batch])
    failures: dict[int, UsvmError] = {}
    multiplier_counts: list[int] = []  # for each finished group, the mean over its machines

    def fit_group(group: Group) -> dict[int, Machines]:
        """Return the group's machines for each trial that has not failed, by the trial's index."""
        path = _path_for(group, machines, solver, blocks)
        fitted = {}
        for index, trial in enumerate(trials):
            # A trial that another group has failed is still a start for the next, so it is skipped
            # only with all that follow. Otherwise the results would depend on the threads' timing.
            if all(later in failures for later in range(index, len(trials))):
                break
            try:
                fitted[index] = path.step(formulations[index], rows[index], trial.cost_multiplier)
            except UsvmError as error:
                culprit = path.current_machine
                failures[index] = _with_machine(error, culprit, machines, workspace.data)
                if solver.monitor.expired:
                    raise failures[index] from None
            progress(len(group.machines) / len(machines) / len(trials))
        multipliers = sum(trial_machines.starts[-1] for trial_machines in fitted.values())
        multiplier_counts.append(multipliers // len(group.machines))
        finished = len(multiplier_counts)
        if finished.bit_count() == 1 and finished < len(groups):  # After 1, 2, 4, ... groups.
            _require_memory(sum(multiplier_counts) / len(multiplier_counts), len(machines))
        return fitted

    fitted_groups = each_group(fit_group, groups, workspace, blocks.size)
    order = np.concatenate([group.machines for group in groups]).argsort()

    def machines_of(index: int) -> Machines:
        """Return one trial's machines in the model's order, and in the user's units."""
        gathered = Machines.gathered([fitted[index] for fitted in fitted_groups], order)
        return gathered.scaled(rows[index].unit).shifted(np.array([-rows[index].origin]))

    return [failures.get(index) or machines_of(index) for index in range(len(trials))]


def _path_for(
    group: Group, machines: list[ClassIndices], solver: Solver, blocks: PartBlocks
) -> Path:
    """Return a path for the group's machines, with a cache that suits its points."""
    if group.is_batch:
        batch_solver = BatchSolver(blocks, group.parts, solver.cache.count)
        cache = solver.cache.private(group.points)
    else:
        batch_solver = None
        cache = solver.cache.narrowed(group.points)
    members = [machines[index] for index in group.machines]
    return Path(members, replace(solver, cache=cache), batch_solver)


def _with_machine(
    error: UsvmError, classes: ClassIndices, machines: list[ClassIndices], data: Dataset
) -> UsvmError:
    """Return the error with the name of the machine that raised it, if the model has several."""
    if len(machines) == 1:
        return error
    names = [*map(data.target.format, data.classes), "the universum"]
    first = names[classes[0]]
    second = names[classes[1]] if len(classes) > 1 else "the rest"
    number = machines.index(classes) + 1
    return error.at(f"class {first} against {second} (machine {number} of {len(machines)})")


def _require_memory(multipliers: float, machines: int) -> None:
    """Refuse a model that would not fit, from its first machines instead of after its last."""
    purpose = f"{machines:,} machines of about {multipliers:,.0f} multipliers each"
    remedy = "use fewer rows or classes, or [[multiclass=rest]] with [[model=usvm]]"
    memory.require(_BYTES_PER_MULTIPLIER * multipliers * machines, purpose, remedy)
