"""Whether a universum is on the labelled rows' scale."""

import numpy as np
import pytest
from references import two_classes
from sklearn import config_context
from sklearn.datasets import load_breast_cancer, load_digits, load_iris
from sklearn.model_selection import GridSearchCV
from sklearn.multiclass import OneVsRestClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler, Normalizer, RobustScaler, StandardScaler

from usvm_cli import USVM, InputError

DIGITS, DIGIT = load_digits(return_X_y=True)
X, Y = DIGITS[:300], DIGIT[:300]


@pytest.mark.parametrize("scaler", [StandardScaler(), MinMaxScaler(), Normalizer()])
@pytest.mark.parametrize("load", [load_iris, load_digits, load_breast_cancer])
def test_a_raw_universum_beside_scaled_rows_is_refused_and_a_scaled_one_is_not(load, scaler):
    X, y = load(return_X_y=True)
    for label in np.unique(y)[:3]:
        own = y != label if y.max() > 1 else np.arange(len(y)) % 3 > 0
        rows = scaler.fit_transform(X[own][:200])
        model, labels = USVM(universum_cost=0.01), y[own][:200] % 2 == y[own][0] % 2
        labels[::2] ^= labels.all()
        model.fit(rows, labels, scaler.transform(X[~own]))
        with pytest.raises(InputError, match="scaled"):
            model.fit(rows, labels, X[~own])


def test_the_scale_is_judged_in_other_processes_too_and_the_commands_warn(usvm):
    X, y, U = (part * 100 for part in two_classes(0))
    with config_context(enable_metadata_routing=True), pytest.raises(InputError, match="scaled"):
        make_pipeline(StandardScaler(), OneVsRestClassifier(USVM(), n_jobs=2)).fit(
            X, y, universum=U
        )
    usvm.write("x", X, y)
    for factor in (1e3, 1e-3):
        usvm.write("u", U * factor)
        assert "scaled alike" in usvm("train x -U u").stderr


def test_a_pipelines_raw_universum_is_refused_even_among_the_scaled_rows():
    X, y, U = two_classes(3, rows=60, universum=40)
    steps = make_pipeline(StandardScaler(), USVM())
    with pytest.raises(InputError, match="transform_input"):
        steps.fit(X / 2 + 1, y, usvm__universum=U / 2 + 1)


def test_harmless_pipelines_and_searches_are_not_refused():
    X, y, U = two_classes(3, rows=40, universum=40)
    assert GridSearchCV(USVM(), {"cost": [1]}).fit(X, y, universum=U).best_score_ > 0.7
    steps = make_pipeline(StandardScaler(), USVM())
    steps.fit(50 * X, y, usvm__universum=StandardScaler().fit(50 * X).transform(50 * U))
    assert steps.score(50 * X, y) > 0.7


@pytest.mark.parametrize("scaler", [StandardScaler(), MinMaxScaler(), RobustScaler()])
def test_noise_is_a_true_universum_however_it_is_scaled(scaler):
    X, y = load_digits(return_X_y=True)
    X, y = X[np.isin(y, (3, 8))], y[np.isin(y, (3, 8))]
    noise = np.random.default_rng(0).integers(0, 17, (50, 64))
    model = USVM(universum_cost=0.01).fit(scaler.fit_transform(X), y, scaler.transform(noise))
    assert len(model.universum_support_)
    with pytest.raises(InputError, match="scaled"):
        model.fit(scaler.transform(X), y, noise)
