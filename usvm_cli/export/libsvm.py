"""A model in LIBSVM's own format, and its scaling as a range file for svm-scale."""

from collections.abc import Iterator

import numpy as np
from scipy import sparse

from usvm_cli.arrays import Floats, Ints
from usvm_cli.data import points as layout
from usvm_cli.errors import InputError
from usvm_cli.features import TableColumns
from usvm_cli.files import outputs, streams
from usvm_cli.formulations import Greatest, Votes
from usvm_cli.model import Model, Sigmoid

_TYPES = {"value": "epsilon_svr", "inside": "one_class"}
_LARGEST_INT = 2**31 - 1
_MOST_SCALED_FEATURES = 10**7


def range_path(path: str) -> str:
    return f"{path}.range"


def write(model: Model, path: str) -> None:
    for obstacle in _obstacles(model, path):
        raise InputError(f"LIBSVM's format cannot express this model: {obstacle}.")
    texts = {path: _model_lines(model)}
    if model.features.scaling:
        texts[range_path(path)] = _range_lines(model)
    for name, lines in texts.items():
        with outputs.writing(name) as stream:
            stream.writelines(f"{line}\n".encode() for line in lines)


def _obstacles(model: Model, path: str) -> Iterator[str]:
    rule, top = model.rule, model.features.indices.max(initial=0)
    fractions, largest = (model.classes % 1).any(), abs(model.classes).max(initial=0)
    if isinstance(model.features.columns, TableColumns):
        yield "it has no columns or categories; use --format onnx"
    if model.target.abstains:
        yield "it has no neutral answer; train without [[three_way]] or [[reject]]"
    if model.settings.probability and len(model.classes) > 2:
        yield "its probabilities for many classes are not ours; train without [[probability]]"
    elif model.formulation.keeps_probabilities and len(model.classes) > 2:
        yield "it cannot undo balanced costs; train with [[class_weight=none]]"
    if model.formulation.is_ordinal:
        yield "it has no ranks or ordered thresholds; train with [[model=svm]]"
    if isinstance(rule, Votes) and rule.tube is not None:
        yield "it votes only by sign; train with [[vote=sign]]"
    if fractions or largest > _LARGEST_INT or model.target.file_fields().get("class_names"):
        yield "its labels are 32-bit whole numbers; relabel the classes"
    if top > _LARGEST_INT:
        yield "its feature indices stop at 2^31 - 1; renumber the features"
    if model.features.scaling and (0 in model.features.indices[:1] or top > _MOST_SCALED_FEATURES):
        yield "svm-scale lists every feature from 1 up; renumber them, or train without [[scale]]"
    if model.features.scaling and path == streams.STANDARD_STREAM:
        yield "its scaling is a second file, so name a file with -o"


def _model_lines(model: Model) -> Iterator[str]:
    """LIBSVM's decision value favours the lesser class, so it is -f."""
    kernel, classes, sigmoid = model.kernel, len(model.classes), model.calibration.probabilities
    boundaries = model.machines.thresholds.mean(axis=1)
    boundaries += (moved := model.calibration.moved)
    points, table = model.vectors, model.coefficients
    if table is None or (kernel.is_linear and isinstance(model.rule, Greatest)):
        points, table = model.weights, sparse.eye_array(len(model.machines), format="csr")
    if isinstance(model.rule, Greatest):
        lesser, greater = np.triu_indices(classes, 1)
        boundaries = boundaries[greater] - boundaries[lesser]
        owners, vectors, coefficients = _blocks_of_rest(table)
    elif model.formulation.classifies:
        owners, vectors, coefficients = _blocks(table, classes)
    else:  # its decision value is f itself
        owners, vectors, coefficients = table.indices, table.indices, table.data[:, None]
        boundaries = -boundaries
    yield f"svm_type {_TYPES.get(model.formulation.scheme, 'c_svc')}"
    yield f"kernel_type {kernel.libsvm_name}"
    yield from (f"{name} {value!r}" for name, value in kernel.parameters.items())
    yield f"nr_class {max(classes, 2)}"
    yield f"total_sv {len(owners)}"
    yield f"rho {_words(-boundaries)}"
    if model.formulation.classifies:
        yield f"label {_words(model.classes.astype(int))}"
        yield f"nr_sv {_words(np.bincount(owners, minlength=classes))}"
    if isinstance(sigmoid, Sigmoid):
        yield from (
            f"probA {-sigmoid.slope!r}",
            f"probB {sigmoid.slope * (moved - sigmoid.boundary) + 0.0!r}",
        )
    yield "SV"
    table = layout.as_sparse(points).sorted_indices()
    for vector, own in zip(vectors.tolist(), coefficients, strict=True):
        entries = layout.entries_of(table, slice(vector, vector + 1))
        indices = model.features.indices[table.indices[entries]].tolist()
        pairs = zip(indices, table.data[entries].tolist(), strict=True)
        pairs = zip([0], indices, strict=True) if kernel.is_stored else pairs
        yield " ".join([_words(own), *(f"{index}:{value!r}" for index, value in pairs)])


def _blocks_of_rest(table: sparse.csr_array) -> tuple[Ints, Ints, Floats]:
    """A pair scores the difference of its two machines, so the greatest wins every vote."""
    entries = table.tocoo()
    is_greater = np.arange(table.shape[0] - 1) < entries.row[:, None]
    return entries.row, entries.col, np.where(is_greater, -1, 1) * entries.data[:, None]


def _blocks(table: sparse.csr_array, classes: int) -> tuple[Ints, Ints, Floats]:
    """Each line's class, vector and coefficients.

    LIBSVM files a vector under one class, with a coefficient against each other class. A vector
    that serves pairs with no class in common, as a universum row does, is written more than once.
    """
    entries, size = table.tocoo(), table.shape[1]
    lesser, greater = np.array(np.triu_indices(classes, 1))[:, entries.row]
    # A class's own rows weigh in its favour, so the sign keeps each of them under one class.
    owner, rival = np.where(entries.data > 0, (greater, lesser), (lesser, greater))
    keys, line = np.unique(owner * size + entries.col, return_inverse=True)
    coefficients = np.zeros((len(keys), classes - 1))
    coefficients[line, rival - (rival > owner)] = -entries.data
    return keys // size, keys % size, coefficients


def _range_lines(model: Model) -> Iterator[str]:
    """svm-scale maps each range onto [-1, 1], and would drop a feature that is not listed."""
    assert model.features.scaling
    top = int(model.features.indices.max(initial=0))
    shift, reach = np.zeros(top + 1), np.ones(top + 1)
    shift[model.features.indices], reach[model.features.indices] = (
        model.features.scaling.shift,
        1 / model.features.scaling.factor,
    )
    yield from ("x", "-1 1")
    for index in range(1, top + 1):
        yield f"{index} {_words(shift[index] + np.array([-1, 1]) * reach[index])}"


def _words(numbers: np.ndarray) -> str:
    return " ".join(map(repr, numbers.tolist()))
