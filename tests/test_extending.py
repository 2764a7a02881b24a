"""A model or a kernel is one new file and one line, as docs/contributing.md says."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from references import ROOT, two_classes
from sklearn.svm import SVC

KERNEL = """
from dataclasses import dataclass
import numpy as np
from usvm_cli.kernels import Kernel

@dataclass(frozen=True)
class Exponential(Kernel):
    gamma: float
    name = libsvm_name = "exp"
    float32_limit = 0.0
    scale = property(lambda self: self.gamma)

    def addends(self, squared_norms): return 0 * squared_norms
    def finish(self, values, compiled): np.exp(values, out=values)
    def sizes(self, squared_norms): return np.exp(self.gamma * squared_norms / 2)
    def grid(self, gamma): return {"cost": [1.0]}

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
    Path("usvm_cli/kernels/exp.py").write_text(KERNEL)
    Path("usvm_cli/formulations/wary.py").write_text(MODEL)
    fields = Path("usvm_cli/settings/fields.py")
    text = fields.read_text().replace("_Model = Literal[", '_Model = Literal["wary", ')
    fields.write_text(text.replace("_Kernel = Literal[", '_Kernel = Literal["exp", '))

    X, y, _ = two_classes(0)
    usvm.write("x", X, y)
    run("tune x --model wary -t exp -g 0.1")
    assert json.loads(run("dual-check x --model-file model.json --json"))["passed"]
    peer = SVC(kernel=lambda a, b: np.exp(0.1 * a @ b.T), class_weight={1: 3}, tol=1e-8).fit(X, y)
    scores = np.loadtxt(run("predict model.json x --scores").splitlines())[:, 1]
    assert scores == pytest.approx(peer.decision_function(X), abs=1e-4)
