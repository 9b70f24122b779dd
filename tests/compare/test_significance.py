import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import ttest_rel

from dsie_torch.evaluation.bootstrap import bootstrap, bootstrap_p, resampled
from dsie_torch.evaluation.curves import precision_recall
from dsie_torch.evaluation.significance import Ranking, t_test


def ranking(scores, truth, size=1):
    return Ranking.of(np.asarray(scores), np.asarray(truth), np.full(len(truth) // size, size))


@given(st.lists(st.tuples(st.sampled_from([-np.inf, 0, 1, 2, 3]), st.booleans()), min_size=1))
def test_a_ranking_keeps_the_curve(items):
    scores, truth = map(np.array, zip(*items, (1, True), strict=True))
    kept, curve = ranking(scores, truth), precision_recall(scores, truth)
    assert np.array_equal(kept.curve, curve)
    assert kept.precisions.mean() == pytest.approx(curve.average_precision)


def test_resampling_equals_scoring_the_drawn_rows():
    rng = np.random.default_rng(0)
    scores, truth = rng.integers(6, size=(30, 3)), rng.random((30, 3)) < 0.3
    expected = [
        precision_recall(scores[rows].ravel(), truth[rows].ravel()).average_precision
        for rows in np.random.default_rng(5).integers(30, size=(20, 30))
    ]
    assert resampled([ranking(scores.ravel(), truth.ravel(), 3)], 20, 5)[0] == pytest.approx(
        expected
    )


def test_the_t_test_pairs_the_precision_at_each_true_item():
    truth = [True, False, True, True, False]
    first, second = ranking([5, 4, 3, 2, 1], truth), ranking([1, 5, 4, 2, 3], truth)
    expected = ttest_rel([1, 2 / 3, 3 / 4], [3 / 5, 1 / 2, 2 / 4]).pvalue
    assert t_test([first], [second]) == pytest.approx(expected)
    assert t_test([first], [first]) == 1


def rejections(skills):
    rng, count = np.random.default_rng(0), 0
    for trial in range(60):
        truth = rng.random(300) < 0.35
        systems = [[ranking(rng.normal(skill * truth), truth)] for skill in skills]
        first, second = bootstrap(systems, 200, trial)
        count += bootstrap_p(second - first) < 0.05
    return count / 60


def test_the_bootstrap_finds_a_real_gap_and_seldom_a_false_one():
    assert rejections([1, 1]) <= 0.1
    assert rejections([1, 2]) >= 0.9


def test_seeds_that_disagree_widen_the_interval():
    rng = np.random.default_rng(0)
    truth = rng.random(2000) < 0.35
    poor, fair, good = (ranking(rng.normal(skill * truth), truth) for skill in (0.3, 1, 3))
    base, steady, erratic = bootstrap([[fair], [good, good], [good, poor]], 400)
    assert bootstrap_p(steady - base) < 0.01 < 0.2 < bootstrap_p(erratic - base)
