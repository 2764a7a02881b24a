"""A target encodes labels, gives rows their roles, and decodes predictions."""

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from usvm_cli.data import Dataset
from usvm_cli.settings import Settings
from usvm_cli.targets import Coding, OneClass, Role


def rows_labelled(labels):
    return Dataset(np.ones((len(labels), 1)), np.array([1]), np.array(labels, float))


@given(
    st.lists(st.integers(-3, 5), min_size=3, max_size=6, unique=True),
    st.lists(st.integers(-4, 6), min_size=1, max_size=20),
)
def test_a_label_that_training_never_saw_is_never_taken_for_a_class(ranks, in_file):
    """Ranks in a declared order are numbered from 0, which other labels in a file may be too."""
    words = [str(rank) for rank in ranks]
    coding, _ = Coding.of(np.array(words), words, None, ranked=True)
    target = coding.target.with_classes(coding.numbers, Settings())
    rows = target.read_numbers(rows_labelled(in_file))
    truth = target.truth(rows.labels, rows.roles)

    assert (rows.roles == Role.UNKNOWN).tolist() == [label not in ranks for label in in_file]
    for label, index in zip(in_file, truth, strict=True):
        assert target.words[index] == str(label) if label in ranks else index >= len(ranks)
    assert len(set(truth)) == len(set(in_file))


def test_each_row_of_a_file_gets_its_role():
    coding, _ = Coding.of(np.array([1, 2, 9]), None, 9, ranked=False)
    rows = rows_labelled([1, 9, 7, np.nan])
    expected = [Role.LABELLED, Role.UNIVERSUM, Role.UNKNOWN, Role.UNLABELLED]
    for reject, scored in ((None, [True, False, True, False]), (0.1, [True, True, True, False])):
        settings = Settings(universum_label=9, reject=reject)
        target = coding.target.with_classes(coding.numbers, settings)
        roles = target.read_numbers(rows).roles
        assert roles.tolist() == expected
        assert target.are_scored(roles).tolist() == scored


def test_one_class_trains_on_all_but_the_known_outliers():
    rows = rows_labelled([0, 3, 0, np.nan])
    assert OneClass().read_numbers(rows).for_training().labelled.all()
    marked = OneClass(outlier_label="3").read_numbers(rows).for_training()
    assert marked.roles.tolist() == [Role.LABELLED, Role.OUTLIER, Role.LABELLED, Role.LABELLED]
