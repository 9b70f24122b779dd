"""From the mentions of a name to one row for each of its types."""

import numpy as np
import pandas as pd

from dsie_torch.entity_typing.dictionary import Dictionary

MAX_WORDINGS = 20  # of a name that are read
_OTHER_SENSE = 0.25  # of a name's mentions, from which a second type gets a row
COLUMNS = [
    *("entity", "type", "score", "in_kb", "sentence", "document", "wordings"),
    *("sentence_start", "start", "end"),
]


def ranked_types(
    rows: pd.DataFrame, probabilities: np.ndarray, types: list[str], dictionary: Dictionary
) -> pd.DataFrame:
    """Best first. `probabilities` is [rows, types], for rows as `mention_rows` gives them.

    A score is the share of the name's mentions that have the type. One more mention, of no type,
    stands for the doubt that a rare run of capitals is a name at all.
    """
    groups = pd.DataFrame(probabilities).groupby(rows["key"].to_numpy())
    sums, counts = groups.sum().to_numpy(), groups.size().to_numpy()
    least = np.minimum(sums.max(axis=1), _OTHER_SENSE * counts)
    names, kinds = np.nonzero(sums >= least[:, None])
    facts = rows.iloc[groups.idxmax().to_numpy(np.int64)[names, kinds]].reset_index(drop=True)
    listed = facts["listed"].to_numpy()
    columns = pd.Index(dictionary.types).get_indexer(types)[kinds]
    facts = facts.assign(
        entity=pd.Series(
            [
                dictionary.names[entity] if entity >= 0 else written
                for entity, written in zip(listed, facts["written"], strict=True)
            ],
            dtype=object,
        ),
        type=np.array(types, object)[kinds],
        score=(sums[names, kinds] / (counts[names] + 1)).round(6),
        in_kb=(listed >= 0) & (columns >= 0) & (dictionary.scores[listed, columns] > 0),
        wordings=counts[names],
    )
    return facts.sort_values("score", ascending=False, kind="stable").reset_index(drop=True)
