"""Writing a model in LIBSVM's own format, and its scaling as a range file for svm-scale."""

from collections.abc import Iterator

import numpy as np
from scipy import sparse

from usvm_cli.arrays import Floats, Ints
from usvm_cli.data import Points
from usvm_cli.data import points as layout
from usvm_cli.errors import InputError
from usvm_cli.features import TableColumns
from usvm_cli.files import outputs, streams
from usvm_cli.formulations import Greatest, Votes
from usvm_cli.model import Model, Sigmoid

# LIBSVM's svm_type for each scheme without classes. Every classifier is a c_svc.
_SVM_TYPES = {"value": "epsilon_svr", "inside": "one_class"}

# LIBSVM holds labels and feature indices in 32-bit integers.
_LARGEST_INT = 2**31 - 1

# The greatest feature index of a scaled model, since a range file has a line for every index.
_MOST_SCALED_FEATURES = 10**7


def range_path(path: str) -> str:
    """Return the path of the range file that goes with the model at `path`."""
    return f"{path}.range"


def write(model: Model, path: str) -> None:
    """Write the model to `path`, and a range file beside it if the model scales its features."""
    obstacle = next(_obstacles(model, path), None)
    if obstacle is not None:
        raise InputError(f"LIBSVM's format cannot express this model: {obstacle}.")
    texts = {path: _model_lines(model)}
    if model.features.scaling:
        texts[range_path(path)] = _range_lines(model)
    for name, lines in texts.items():
        with outputs.writing(name) as stream:
            stream.writelines(f"{line}\n".encode() for line in lines)


def _obstacles(model: Model, path: str) -> Iterator[str]:
    """Yield each reason why the format cannot hold the model. In each, "it" is the format."""
    rule = model.rule
    last_feature = model.features.indices.max(initial=0)
    if isinstance(model.features.columns, TableColumns):
        yield "it has no columns or categories; use --format onnx"
    if model.kernel.libsvm_name is None:
        yield f"it has no {model.kernel.name} kernel; use --format onnx"
    if model.settings.scale == "rank" or model.settings.target_transform != "none":
        yield "it has no [[scale=rank]] or [[target_transform]]; use --format onnx"
    if model.target.abstains:
        yield "it has no neutral prediction; train without [[three_way]] or [[reject]]"
    if model.settings.probability and len(model.classes) > 2:
        yield "it computes multiclass probabilities differently; train without [[probability]]"
    elif model.formulation.keeps_probabilities and len(model.classes) > 2:
        yield "it cannot undo balanced costs; train with [[class_weight=none]]"
    if model.formulation.is_ordinal:
        yield "it has no ranks or ordered thresholds; train with [[model=svm]]"
    if isinstance(rule, Votes) and rule.tube is not None:
        yield "it votes only by sign; train with [[vote=sign]]"
    if (
        (model.classes % 1).any()
        or abs(model.classes).max(initial=0) > _LARGEST_INT
        or model.target.file_fields().get("class_names")
    ):
        yield "its labels are 32-bit whole numbers; relabel the classes"
    if last_feature > _LARGEST_INT:
        yield "its feature indices stop at 2^31 - 1; renumber the features"
    if model.features.scaling and (
        0 in model.features.indices[:1] or last_feature > _MOST_SCALED_FEATURES
    ):
        yield "svm-scale lists every feature from 1 up; renumber them, or train without [[scale]]"
    if model.features.scaling and path == streams.STANDARD_STREAM:
        yield "its scaling is a second file, so name a file with -o"


def _model_lines(model: Model) -> Iterator[str]:
    """Yield the lines of the model file.

    LIBSVM's decision value favours the lesser class, so for a classifier it is -f.
    """
    thresholds = model.machines.thresholds.mean(axis=1)
    thresholds += model.calibration.effective_threshold
    points, table = model.vectors, model.coefficients
    if table is None or (model.kernel.is_linear and isinstance(model.rule, Greatest)):
        # Each machine's w is written as its only support vector.
        points = model.weights
        table = sparse.eye_array(len(model.machines), format="csr")

    class_count = len(model.classes)
    if isinstance(model.rule, Greatest):
        lesser, greater = np.triu_indices(class_count, 1)
        thresholds = thresholds[greater] - thresholds[lesser]
        owners, vectors, coefficients = _support_of_rest(table)
    elif model.formulation.classifies:
        owners, vectors, coefficients = _support_of_pairs(table, class_count)
    else:  # the decision value is f itself, and only the number of the owners matters
        owners = vectors = table.indices
        coefficients = table.data[:, None]
        thresholds = -thresholds
    yield from _header_lines(model, -thresholds, owners)
    yield "SV"
    yield from _vector_lines(model, points, vectors, coefficients)


def _header_lines(model: Model, rho: Floats, owners: Ints) -> Iterator[str]:
    """Yield the lines before the support vectors. `owners` gives each vector's class."""
    class_count = len(model.classes)
    yield f"svm_type {_SVM_TYPES.get(model.formulation.scheme, 'c_svc')}"
    yield f"kernel_type {model.kernel.libsvm_name}"
    for name, value in model.kernel.parameters.items():
        yield f"{name} {value!r}"
    yield f"nr_class {max(class_count, 2)}"
    yield f"total_sv {len(owners)}"
    yield f"rho {_format_numbers(rho)}"
    if model.formulation.classifies:
        yield f"label {_format_numbers(model.classes.astype(int))}"
        yield f"nr_sv {_format_numbers(np.bincount(owners, minlength=class_count))}"
    sigmoid = model.calibration.probabilities
    if isinstance(sigmoid, Sigmoid):
        # The decision threshold is already part of rho. Adding 0.0 turns -0.0 into 0.0.
        offset = sigmoid.slope * (model.calibration.effective_threshold - sigmoid.boundary) + 0.0
        yield f"probA {-sigmoid.slope!r}"
        yield f"probB {offset!r}"


def _vector_lines(
    model: Model, points: Points, vectors: Ints, coefficients: Floats
) -> Iterator[str]:
    """Yield a line for each of `points[vectors]`: its coefficients, then its index:value pairs."""
    table = layout.as_sparse(points).sorted_indices()
    for vector, vector_coefficients in zip(vectors.tolist(), coefficients, strict=True):
        entries = layout.entries_of(table, slice(vector, vector + 1))
        indices = model.features.indices[table.indices[entries]].tolist()
        if model.kernel.is_precomputed:  # a precomputed vector is written as 0:<its serial number>
            pairs = zip([0], indices, strict=True)
        else:
            pairs = zip(indices, table.data[entries].tolist(), strict=True)
        formatted_pairs = [f"{index}:{value!r}" for index, value in pairs]
        yield " ".join([_format_numbers(vector_coefficients), *formatted_pairs])


def _support_of_rest(table: sparse.csr_array) -> tuple[Ints, Ints, Floats]:
    """Return the class, vector and coefficients of each line, for one-against-the-rest machines.

    LIBSVM has only pairs. Each pair scores the difference of its two classes' machines, so the
    class with the greatest score wins every vote.
    """
    entries = table.tocoo()
    is_greater = np.arange(table.shape[0] - 1) < entries.row[:, None]
    return entries.row, entries.col, np.where(is_greater, -1, 1) * entries.data[:, None]


def _support_of_pairs(table: sparse.csr_array, class_count: int) -> tuple[Ints, Ints, Floats]:
    """Return the class, vector and coefficients of each line, for machines of pairs.

    LIBSVM files a vector under one class, with a coefficient against each other class. A vector
    that serves pairs with no class in common, as a universum row does, is written more than once.
    """
    entries = table.tocoo()
    vector_count = table.shape[1]
    lesser, greater = np.array(np.triu_indices(class_count, 1))[:, entries.row]
    # A class's own rows weigh in its favour, so the sign keeps each of them under one class.
    owner, rival = np.where(entries.data > 0, (greater, lesser), (lesser, greater))
    keys, line_of = np.unique(owner * vector_count + entries.col, return_inverse=True)
    # The columns skip the owner's class, so those of the greater rivals move down by one.
    coefficients = np.zeros((len(keys), class_count - 1))
    coefficients[line_of, rival - (rival > owner)] = -entries.data
    return keys // vector_count, keys % vector_count, coefficients


def _range_lines(model: Model) -> Iterator[str]:
    """Yield the lines of the range file.

    svm-scale maps each range onto [-1, 1]. It would drop a feature that is not listed, so those
    that the model does not know get the range [-1, 1], which leaves them as they are.
    """
    features = model.features
    assert features.scaling
    last_feature = int(features.indices.max(initial=0))
    centres = np.zeros(last_feature + 1)
    centres[features.indices] = features.scaling.shift
    half_widths = np.ones(last_feature + 1)
    half_widths[features.indices] = 1 / features.scaling.factor
    yield "x"
    yield "-1 1"
    for index in range(1, last_feature + 1):
        ends = centres[index] + np.array([-1, 1]) * half_widths[index]
        yield f"{index} {_format_numbers(ends)}"


def _format_numbers(numbers: np.ndarray) -> str:
    """Join the numbers with spaces, each with enough digits to be read back exactly."""
    return " ".join(map(repr, numbers.tolist()))
