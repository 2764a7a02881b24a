"""The features of a fold learn nothing from the rows that it holds out."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.impute import SimpleImputer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from usvm_cli.data import as_dense
from usvm_cli.features import Category, Features, Number, Table, TableColumns
from usvm_cli.settings import Settings


@given(st.integers(0, 2**32 - 1), st.integers(1, 10))
def test_a_folds_features_are_those_of_scikit_learn_on_its_other_rows(seed, held_out):
    random = np.random.default_rng(seed)
    numbers = random.normal(5, 3, (30, 2))
    numbers[random.random(numbers.shape) < 0.2] = np.nan
    numbers[-2:] = [[1, 2], [3, 5]]  # so that both columns vary
    categories = np.append(np.ones(held_out, int), np.zeros(30 - held_out, int))
    table = Table((Number("a"), Number("b"), Category("c", categories=("common", "only held out"))))
    data = TableColumns(table=table).encode([*numbers.T, categories], np.arange(30) % 2 + 0.0)

    fold = data.holding_out(np.arange(held_out))
    features, unscaled = Features.fit(fold, Settings(kernel="poly", scale="standard"))
    points = as_dense(features.scale(unscaled.points))

    peer = make_pipeline(SimpleImputer(), StandardScaler()).fit(numbers[held_out:])
    assert points[:, :2] == pytest.approx(peer.transform(numbers), abs=1e-9)
    assert points[:, 2].tolist() == (categories == 0).tolist()
    assert not points[:, 3].any()
