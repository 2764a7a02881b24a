"""Exported RBF models in ONNX Runtime, beside scikit-learn's SVC through skl2onnx."""

import tempfile
from pathlib import Path

import numpy as np
import onnxruntime
from skl2onnx import to_onnx

from benchmarks import measuring as m
from benchmarks.library import dense
from usvm_cli import USVM
from usvm_cli.export import onnx

_ROWS = 5000


def run(library):
    m.header(
        "5,000 rows", "usvm, s", "SVC, s", "Ratio", "One row: usvm, ms", "SVC, ms", "Our labels"
    )
    sets = {name: library.get(name) for name in ("a9a", "ijcnn1", "usps", "letter.scale")}
    for name, (X, y) in (sets | {"MNIST, 5 against 8": library.digits(5, 8)}).items():
        X, y = np.ascontiguousarray(dense(X[: 3 * _ROWS]), np.float32), y[: 3 * _ROWS].astype(int)
        ours, new = USVM(kernel="rbf", cost=10).fit(X[:-2000], y[:-2000]), X[-_ROWS:]
        peer = m.libsvm(C=10, decision_function_shape="ovo").fit(X[:-2000], y[:-2000])
        with tempfile.TemporaryDirectory() as folder:
            onnx.write(ours.model_, path := str(Path(folder, "model.onnx")))
            own = _times(path, new)
        theirs = _times(to_onnx(peer, X[:1], options={"zipmap": False}).SerializeToString(), new)
        same = f"{np.mean(own[2] == ours.predict(new)):.2%}"
        m.row(
            name,
            own[0],
            theirs[0],
            m.times(theirs[0] / own[0]),
            1e3 * own[1],
            1e3 * theirs[1],
            same,
        )


def _times(model, rows):
    """For all the rows and for one; and the labels."""
    session = onnxruntime.InferenceSession(model)
    seconds, (labels, *_) = m.ours(lambda: session.run(None, {"X": rows}))
    return seconds, m.timed(lambda: session.run(None, {"X": rows[:1]}), runs=51)[0], labels
