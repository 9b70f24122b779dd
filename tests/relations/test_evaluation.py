import csv

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from dsie_torch import InputError, read_instances
from dsie_torch.evaluation.curves import precision_recall
from dsie_torch.evaluation.overlap import contents_of, overlap
from dsie_torch.evaluation.protocols import answers_of
from tests.relations.rows import lines, row

LABELS = ["NA", "a", "b"]


@given(st.lists(st.tuples(st.integers(0, 4), st.booleans()), min_size=1))
def test_average_precision_is_the_mean_precision_at_each_true_item(items):
    scores, truth = map(np.array, zip(*items, strict=True))
    precisions = [truth[scores >= score].mean() for score in scores[truth]]
    expected = np.mean(precisions) if precisions else 0
    assert precision_recall(scores, truth).average_precision == pytest.approx(expected)


@pytest.mark.parametrize(
    ("name", "ap"), [("multir", 0.646), ("xu13", 0.747), ("dnmar", 0.757), ("dnmar_star", 0.818)]
)
def test_the_papers_curves(real_data, name, ap):
    with (real_data / f"paper-curves/{name}.tsv").open() as stream:
        truth = np.array([r["correct"] == "true" for r in csv.DictReader(stream, delimiter="\t")])
    assert round(precision_recall(-np.arange(len(truth)), truth).average_precision, 3) == ap


def score(write, text, scores):
    return answers_of(read_instances(write(text)), LABELS).evaluate(np.array(scores, float))


def test_held_out_ranks_each_pair_by_its_best_sentence(write):
    rows = row("A x B", "A", "B", "a"), row("C x D", "C", "D"), row("A y B", "A", "B", "a")
    result = score(write, lines(*rows), [[0, 1, 0], [0, 3, 9], [0, 5, 0]])
    assert (result.protocol, result.items) == ("held-out", 4)
    assert result.overall.average_precision == 1 / 2
    assert result.by_relation["a"].average_precision == 1


def test_manual_ranks_the_files_relations_and_unknown_ones_last(write):
    first = row("A x B", "A", "B", "b", anno_relation_list=["a", "new"])
    second = row("A y B", "A", "B", anno_relation_list=["NA"])
    result = score(write, lines(first, second), [[0, 1, 9], [0, 2, 9]])
    assert (result.protocol, result.items) == ("manual", 4)
    assert result.overall.average_precision == (1 / 2 + 2 / 4) / 2


def test_sentential_ranks_only_what_was_judged(write):
    verdicts = [("a", "y"), ("b", "n"), ("b", ""), ("b", "indirect")]
    text = "".join(f"1\t2\t0\t{r}\t{v}\t[A]1 x [B]2\tA\tB\tA x B\n" for r, v in verdicts)
    result = score(write, text, [[0, 3, 9], [0, 9, 2], [0, 9, 9], [0, 9, 1]])
    assert result.items == 3
    assert result.overall.average_precision == pytest.approx((1 + 2 / 3) / 2)


@pytest.mark.parametrize(("relation", "problem"), [("NA", "no true"), ("c", "knows no relation")])
def test_a_file_that_cannot_be_scored(write, relation, problem):
    with pytest.raises(InputError, match=problem):
        score(write, lines(row("A x B", "A", "B", relation)), [[0, 0, 0]])


def test_overlap_counts_unordered_pairs_and_sentences(write):
    train = read_instances(write(lines(row("A x B.", "A", "B", "a"), row("C x D", "C", "D"))))
    test = read_instances(write(lines(row("A x B .", "B", "A", "a"), row("E x D", "E", "D"))))
    assert overlap(contents_of(train), test) == {
        "pairs": 2,
        "pairs_in_train": 1,
        "pairs_with_a_fact": 1,
        "pairs_with_a_fact_in_train": 1,
        "sentences": 2,
        "sentences_in_train": 1,
    }
