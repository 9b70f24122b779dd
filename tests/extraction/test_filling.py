import pandas as pd

from dsie_torch.facts.filling import chosen_values, pivoted
from dsie_torch.table import read_facts


def test_a_blank_gets_more_values_than_is_usual_only_if_they_are_sure():
    known = pd.DataFrame({"head": [*"AABC"], "relation": "owns", "tail": [*"wxyz"]})
    scores = [0.95, 0.9, 0.8, 0.6, 0.55]
    facts = pd.DataFrame({"head": [*"DDDEE"], "tail": [*"pqrst"], "score": scores})
    facts = facts.assign(relation="owns", head_entity=-1, sentence="", source="", document="")
    facts["wordings"] = 2
    values = chosen_values(pivoted(known, facts), read_facts(known)[0], facts)
    assert values.groupby("head")["tail"].sum().to_dict() == {"D": "pq", "E": "s"}


def test_a_doubtful_value_gives_way_to_one_that_is_said_far_more_often():
    known = pd.DataFrame({"head": [*"AA"], "relation": "owns", "tail": [*"xy"]})
    facts = pd.DataFrame({"head": [*"DDEE"], "tail": [*"pqrs"], "wordings": [1, 3, 1, 1]})
    facts = facts.assign(relation="owns", head_entity=-1, sentence="", source="", document="")
    facts["score"] = [0.6, 0.55, 0.6, 0.55]
    values = chosen_values(pivoted(known, facts), read_facts(known)[0], facts)
    assert values.groupby("head")["tail"].sum().to_dict() == {"D": "q", "E": "rs"}
