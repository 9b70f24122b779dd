import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from dsie_torch.keys import KeyTable, string_keys


@given(st.lists(st.lists(st.integers(-40, 40) | st.integers(-(2**63), 2**63 - 1), max_size=60)))
def test_the_table_numbers_keys_as_a_dict_does(batches):
    table, oracle = KeyTable(), {}
    for batch in batches:
        keys = np.array(batch, np.int64)
        assert table.find(keys).tolist() == [oracle.get(key, -1) for key in batch]
        assert table.add(keys).tolist() == [oracle.setdefault(key, len(oracle)) for key in batch]
    assert table.keys.tolist() == list(oracle)


def test_similar_strings_get_different_keys():
    strings = ["", "\0", "\0\0", *(f"{a}{b}" for a in "abc" for b in range(100_000))]
    assert len(set(string_keys(strings))) == len(strings)
