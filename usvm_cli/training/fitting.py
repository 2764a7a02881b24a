"""Formulate, solve and certify every machine of a model."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from usvm_cli.arrays import Ints
from usvm_cli.data import Dataset, spell_label
from usvm_cli.errors import UsvmError
from usvm_cli.formulations import Classes, Rows
from usvm_cli.model import Machine
from usvm_cli.runtime import Progress, memory
from usvm_cli.solvers import Solver
from usvm_cli.training.path import Path, Trial
from usvm_cli.training.scheduling import each_machine
from usvm_cli.training.workspace import Workspace

_BYTES_A_MULTIPLIER = 100  # at the peak, while the model's coefficients are gathered


def fit(workspace: Workspace, trial: Trial) -> list[Machine]:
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
) -> list[list[Machine] | UsvmError]:
    """Each trial's machines without the `held_out` rows, to within `gap`; or why it has none."""
    solver = Solver("auto", workspace.cache, workspace.job.monitor.muted(), workspace.plan, gap)
    return _follow(workspace, trials, held_out, solver, progress)


def _follow(
    workspace: Workspace,
    trials: Sequence[Trial],
    held_out: Ints,
    solver: Solver,
    progress: Progress,
) -> list[list[Machine] | UsvmError]:
    """Take each machine through the trials, each fit starting from the one before."""
    formulations = [workspace.formulation(trial.settings) for trial in trials]
    weights = workspace.data.weights_without(held_out)
    rows = [Rows(workspace.data, weights, trial.settings) for trial in trials]
    machines, count = formulations[0].machines, len(workspace.data.classes)
    failures: dict[int, UsvmError] = {}
    sizes: list[int] = []

    def points_of(classes: Classes) -> Ints:
        if any(one.machines_share_rows for one in formulations):
            return np.arange(workspace.space.count)
        neutral = max((one.neutral_rows(rows[0], classes) for one in formulations), key=len)
        return np.concatenate([*(rows[0].of_class[k] for k in classes if k < count), neutral])

    def follow(classes: Classes) -> list[Machine | None]:
        path = Path(classes, replace(solver, cache=workspace.cache.narrowed(points_of(classes))))
        fitted: list[Machine | None] = [None] * len(trials)
        for place, trial in enumerate(trials):
            try:
                if place not in failures:
                    fitted[place] = path.step(formulations[place], rows[place], trial.share)
            except UsvmError as error:
                failures[place] = _blaming(error, classes, machines, workspace.data)
                if solver.monitor.expired:
                    raise failures[place] from None
            progress(1 / len(machines) / len(trials))
        sizes.append(sum(len(one.multipliers.row) for one in fitted if one))
        if len(sizes).bit_count() == 1 and len(sizes) < len(machines):
            _foresee_size(float(np.mean(sizes)), len(machines))
        return fitted

    fits = [partial(follow, classes) for classes in machines]
    paths = each_machine(fits, (len(points_of(one)) for one in machines), workspace)
    return [failures.get(place) or list(one) for place, one in enumerate(zip(*paths, strict=True))]


def _blaming(
    error: UsvmError, classes: Classes, machines: list[Classes], data: Dataset
) -> UsvmError:
    if len(machines) == 1:
        return error
    names = [*map(spell_label, data.classes), "the universum"]
    first, second, *_ = *(names[k] for k in classes), "the rest"
    return error.at(
        f"class {first} against {second} (machine {machines.index(classes) + 1} of {len(machines)})"
    )


def _foresee_size(multipliers: float, machines: int) -> None:
    """From the first machines, rather than run out of memory after the last."""
    purpose = f"{machines:,} machines of about {multipliers:,.0f} multipliers each"
    way_out = "use fewer rows or classes, or [[multiclass=rest]] with [[model=usvm]]"
    memory.require(_BYTES_A_MULTIPLIER * multipliers * machines, purpose, way_out)
