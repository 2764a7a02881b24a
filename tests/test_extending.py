"""A model or a kernel is one new file and one line, as docs/contributing.md says."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from references import ROOT, two_classes
from scipy.spatial.distance import cdist
from sklearn.svm import SVC

KERNEL = """
from dataclasses import dataclass
import numpy as np
from scipy.spatial.distance import cdist
from usvm_cli.arrays import spans
from usvm_cli.data import as_dense
from usvm_cli.kernels import COSTS, Hints, Kernel, Scorer, TiledMatrix

@dataclass(frozen=True)
class Exponential(Kernel):
    gamma: float
    name = libsvm_name = "exponential"
    ignores_shifts = True

    def values(self, left, right):
        return np.exp(-self.gamma * cdist(as_dense(left), as_dense(right)))

    def matrix(self, data, compiled): return ExponentialMatrix(data.points, self, compiled)
    def scorer(self, model): return ExponentialScorer(model, self)
    def grid(self, gamma): return {"gamma": [gamma / 4, gamma], "cost": COSTS}

class ExponentialMatrix(TiledMatrix):
    hints = property(lambda self: Hints(self.width, precision=np.float32))
    sizes = property(lambda self: np.ones(self.count))

    def each_tile(self, rows, columns, precision, use, width):
        for across in spans(len(columns), width):
            tile = self.kernel.values(self.points[rows], self.points[columns[across]])
            use(slice(0, len(rows)), across, tile.astype(precision))

class ExponentialScorer(Scorer):
    def __init__(self, model, kernel):
        super().__init__(model)
        self.kernel = kernel

    def scores(self, data, exact):
        unseen = np.sqrt(data.norms_beyond(self.model.features))
        points = np.column_stack([as_dense(self.model.scaled_points(data)), unseen])
        vectors = np.pad(as_dense(self.model.vectors), [(0, 0), (0, 1)])
        return (self.coefficients @ self.kernel.values(vectors, points)).T

KERNEL = Exponential
"""
MODEL = """
from usvm_cli.formulations.svm import Plain

class Wary(Plain):
    title = "wary SVM"

    def terms(self, rows, classes, universum_cost):
        lesser, greater = super().terms(rows, classes, universum_cost)
        return [lesser, greater._replace(cost=3 * greater.cost)]

FORMULATION = Wary
"""


def test_a_new_model_and_a_new_kernel_work_in_every_command(usvm):
    def run(line):
        return subprocess.check_output([sys.executable, "-m", "usvm_cli", *line.split()], text=True)

    shutil.copytree(ROOT / "usvm_cli", "usvm_cli")
    Path("usvm_cli/kernels/exponential.py").write_text(KERNEL)
    Path("usvm_cli/formulations/wary.py").write_text(MODEL)
    fields = Path("usvm_cli/settings/fields.py")
    text = fields.read_text().replace("_Model = Literal[", '_Model = Literal["wary", ')
    fields.write_text(text.replace("_Kernel = Literal[", '_Kernel = Literal["exponential", '))

    def check(X, y, gamma, cost):
        assert json.loads(run("dual-check x --model-file model.json --json"))["passed"]
        peer = SVC(kernel="precomputed", C=cost, class_weight={1: 3}, tol=1e-8)
        peer.fit(np.exp(-gamma * cdist(X, X)), y)
        # The new rows have one more feature, which training never saw.
        new = np.column_stack([X + 0.1, np.linspace(0, 1, len(X))])
        usvm.write("new", new, y)
        values = np.exp(-gamma * cdist(new, np.pad(X, [(0, 0), (0, 1)])))
        scores = np.loadtxt(run("predict model.json new --scores").splitlines())[:, 1]
        assert scores == pytest.approx(peer.decision_function(values), abs=1e-4)

    X, y, _ = two_classes(0)
    usvm.write("x", X, y)
    run("tune x --model wary -t exponential --scale none --tolerance 1e-6")
    chosen = json.loads(Path("model.json").read_text())["settings"]
    check(X, y, chosen["gamma"], chosen["cost"])

    # So many rows and features take the working-set engine through the row cache.
    X, y, _ = two_classes(1, rows=1600, features=50)
    usvm.write("x", X, y)
    run("train x --model wary -t exponential -g 0.1 -c 2 --tolerance 1e-6 --solver working-set")
    check(X, y, 0.1, 2)
