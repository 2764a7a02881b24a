"""A training set from its files."""

from collections.abc import Callable, Iterable

from usvm_cli.dataset import Dataset, foreign_signs, list_labels, spell_label
from usvm_cli.errors import InputError
from usvm_cli.files import libsvm, streams
from usvm_cli.model import Model

Warn = Callable[[list[str]], None]


def read_labelled(
    path: str, universum_label: float | None, must_occur: bool, progress: libsvm.Progress
) -> Dataset:
    """DATA, with the rows of `universum_label` made universum."""
    data = libsvm.read(path, need_labels=True, progress=progress)
    try:
        if universum_label is not None:
            if must_occur and universum_label not in data.classes:
                raise InputError(
                    f"no row has the universum label {spell_label(universum_label)}, so that "
                    f"universum is empty; the labels are {list_labels(data.classes)}."
                )
            data = data.unlabelled(universum_label)
        data.check_classes()
    except InputError as error:
        raise InputError(f"{streams.display(path)}: {error}") from None
    return data


def add_universum(data: Dataset, paths: Iterable[str], warn: Warn) -> Dataset:
    features = data.features
    for path in paths:
        universum = libsvm.read(path)
        signs = foreign_signs(universum.features, features)
        warn([f"the rows of {streams.display(path)} {sign}" for sign in signs])
        data = data.with_universum(universum)
    return data


def read_for(model: Model, path: str, universum: Iterable[str], warn: Warn) -> Dataset:
    """Rows read as the model's training rows were, whether or not they are those."""
    data = libsvm.read(path).unlabelled(model.settings.universum_label)
    return add_universum(data, universum, warn)
