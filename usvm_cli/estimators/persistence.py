"""Keeping a fitted estimator in a pickle, or in a format that holds only plain values."""

import copyreg
from typing import Any

from sklearn.base import BaseEstimator

from usvm_cli.files import model_reader, model_writer
from usvm_cli.model import Predictor


class Persistent(BaseEstimator):
    """skops, and so MLflow, loads only types that it is told to trust.

    It asks for `__getstate__`, so there the model becomes the JSON of a model file, and the only
    type to trust is the estimator's own. pickle and copy ask for `__reduce__`, which keeps the
    model's arrays as they are, since that is far quicker.
    """

    def __reduce__(self) -> tuple[Any, ...]:
        return copyreg.__newobj__, (type(self),), super().__getstate__()  # type: ignore[attr-defined]

    def __getstate__(self) -> dict[str, Any]:
        state = dict(super().__getstate__())
        if "model_" in state:
            self._check_storable()
            state["_model_text"] = b"".join(model_writer.json_chunks(state.pop("model_")))
            del state["_predictor"]
        for name, kind in self._tuple_types().items():
            if isinstance(state.get(name), kind):
                state[name] = tuple(state[name])
        return state

    def __setstate__(self, state: dict[str, Any]) -> None:
        state = dict(state)
        if "_model_text" in state:
            model = model_reader.parse(state.pop("_model_text"), "the saved estimator")
            state |= {"model_": model, "_predictor": Predictor(model)}
        for name, kind in self._tuple_types().items():
            if state.get(name) is not None:
                state[name] = kind(*state[name])
        super().__setstate__(state)

    def _tuple_types(self) -> dict[str, Any]:
        """Return the attributes that are named tuples of this package, each with its type."""
        return {}

    def _check_storable(self) -> None:
        """Refuse a model that the text of a model file cannot hold."""
