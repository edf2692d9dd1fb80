import pickle

import numpy as np
import pandas
import pytest
from helpers import keyword_texts, metrics, scores
from scipy import sparse
from sklearn.model_selection import cross_val_score

import bfpf

TEXTS = keyword_texts("山水", 40, seed=0)


@pytest.fixture
def estimator(base):
    return bfpf.BfpfClassifier(base=base, quick=True, max_steps=30, learning_rate=1e-2)


def test_cross_validation(estimator):
    assert cross_val_score(estimator, TEXTS, [10, 2] * 20, cv=2).min() > 0.8


@pytest.mark.parametrize("labels", [(10, 2), (True, False), (0.5, 2.0), ("好", "007")])
def test_labels_come_back_in_their_own_type(estimator, labels):
    predicted = estimator.fit(pandas.Series(TEXTS), pandas.Series(labels * 20)).predict(TEXTS[:2]).tolist()
    assert predicted == list(labels) and type(predicted[0]) is type(labels[0])
    assert estimator.classes_.tolist() == sorted(labels)


def test_a_data_frame_with_missing_labels_and_saving(estimator, tmp_path):
    frame = pandas.DataFrame({"id": range(40), "评论": TEXTS, "类别": ["a", "b"] * 15 + [None] * 10})
    probabilities = estimator.fit(frame, frame["类别"]).predict_proba(frame)
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(estimator)).predict_proba(frame), probabilities)
    np.testing.assert_array_equal(scores(estimator.save(tmp_path / "m"), TEXTS), probabilities)
    results = pandas.DataFrame(bfpf.load(tmp_path / "m").predict(frame))
    assert results["label"].tolist() == estimator.predict(frame).tolist()


def test_a_matrix_of_labels(estimator):
    targets = np.array([[1, 0], [0, 1]] * 20)
    assert (estimator.fit(TEXTS, targets).predict(TEXTS) == targets).mean() > 0.9


def test_a_row_of_nan_is_not_labelled_and_a_sparse_matrix_and_numpy_integers_work(estimator, tmp_path):
    texts, marks = TEXTS[:8], np.eye(2)[[0, 1] * 4]
    estimator.set_params(max_length=np.arange(20, 22)[0], seed=np.int64(1))
    assert estimator.fit(texts, sparse.csr_matrix(marks)).predict(texts).shape == (8, 2)
    marks[-2:] = np.nan
    assert metrics(estimator.fit(texts, marks).save(tmp_path / "m"))["examples"] == 6
