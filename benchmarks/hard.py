"""A grid of hard problems, each trained, saved, loaded and audited as dual-check does."""

import tempfile
import time
from collections import Counter
from dataclasses import replace
from itertools import product

import numpy as np

from benchmarks import measuring as m
from benchmarks.library import dense
from usvm_cli.data.dataset import Dataset
from usvm_cli.errors import NotCertifiedError
from usvm_cli.files import model_reader, model_writer
from usvm_cli.formulations import formulation_of
from usvm_cli.runtime.job import Job
from usvm_cli.settings import Requested, Resources, Settings
from usvm_cli.studies.audit import audit
from usvm_cli.training.steps import train

_TIME_LIMIT = 5
_COSTS = (1e-4, 1e-1, 1e2, 1e5)
_NUS = (1e-4, 0.05, 0.5, 1.0)
_KERNELS = [
    {"kernel": "linear"},
    {"kernel": "poly", "degree": 2, "coef0": 1.0},
    *({"kernel": "rbf", "gamma": gamma} for gamma in (1e-7, 1e-3, 1.0, 1e3)),
]


def run(library):
    outcomes, slowest = Counter(), 0.0
    m.header("Not certified", "Model", "Settings", "Outcome")
    with tempfile.TemporaryDirectory() as folder:
        for (name, model, data), kernel, cost in product(_problems(library), _KERNELS, _COSTS):
            settings = {"cost": cost, "universum_cost": cost / 3}
            if model == "one-class":  # it has no cost
                settings = {"nu": _NUS[_COSTS.index(cost)], "scale": "none"}
            started = time.perf_counter()
            outcome = _outcome(
                data, Requested({"model": model} | kernel | settings), f"{folder}/model.json"
            )
            slowest = max(slowest, time.perf_counter() - started)
            outcomes[outcome] += 1
            if outcome != "certified":
                m.row(name, model, f"{kernel}, cost {cost:g}", outcome)
    print(f"\n{outcomes.total()} problems: {dict(outcomes)}; the slowest took {slowest:.1f} s.")


def _problems(library):
    """Unscaled rows. The last quarter is universum, and in some sets every row stands twice."""
    random = np.random.default_rng(0)
    for name, model, rows, copies in [
        ("german.numer", "usvm", 1000, 1),
        ("svmguide1", "ksvcr", 1500, 1),
        ("heart_scale", "svorm", 120, 2),
        ("german.numer", "svorm", 400, 2),
        ("svmguide1", "usvm", 200, 1),
        ("german.numer", "ksvcr", 150, 2),
        ("ordinal/ESL", "svorm", 488, 1),
        ("ordinal/ERA", "svorm", 600, 1),
        ("ordinal/LEV", "ksvcr", 200, 1),
        ("mnist", "usvm", 3000, 1),
        ("usps", "svm", 700, 2),
        ("letter.scale", "svm", 1000, 1),
        ("ordinal/california", "svr", 1500, 1),
        ("ordinal/ESL", "svr", 200, 2),
        ("svmguide1", "one-class", 1500, 2),
    ]:
        X, y = library.get(name)
        chosen = np.repeat(random.permutation(len(y))[:rows], copies)
        X, y = dense(X[chosen]), y[chosen]
        if name in ("mnist", "usps"):  # two classes of wide rows, with none of them 0
            X, y = X + random.random(X.shape) * X.max() / 20, y % 2
        if not name.startswith("ordinal") and model not in ("svm", "one-class"):
            y[3 * len(y) // 4 :] = np.nan
        data = Dataset.of(X, np.arange(X.shape[1]) + 1, y).marking_universum(np.isnan(y))
        target = formulation_of(Settings(model=model)).target_type()
        yield f"{name}, {len(y)} rows", model, replace(data, target=target).for_training()


def _outcome(data, requested, path):
    with Job.running(Resources(time_limit=_TIME_LIMIT)) as job:
        try:
            model_writer.write(train(data, requested, job).model, path)
        except NotCertifiedError:
            return "exit 3, time limit" if job.monitor.expired else "exit 3, stall"
    with Job.running(Resources()) as job:
        found = audit(model_reader.read(path), data, requested["tolerance"], job, False)
    return "certified" if found.passed else "WRONG"
