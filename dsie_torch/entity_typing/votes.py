"""Every mention has some type, so a name's mentions share their votes out among the types."""

import numpy as np
import pandas as pd

from dsie_torch.entity_typing.mentions import mention_rows, thinned
from dsie_torch.facts.statements import Judge
from dsie_torch.keys import row_keys
from dsie_torch.reading.reader import Linked

MAX_WORDINGS = 20  # of a name that are read
_OTHER_SENSE = 0.25  # of a name's mentions, from which a second type gets a row
_FAINT = 1e-4  # the lowest chance that counts as a vote


class TypeJudge(Judge):
    usual_min_score = 0.0

    @property
    def faintest(self) -> float:
        """A name's likeliest type is at least as likely as the average, in some mention."""
        return min(_OTHER_SENSE, 1 / len(self.model.labels))

    def votes(self, linked: Linked) -> tuple[pd.DataFrame, int]:
        rows = thinned(mention_rows(linked), MAX_WORDINGS)
        mentions, windows = rows.index.to_numpy(), rows[["first", "last"]].to_numpy()
        scores = self.model.scores(linked.candidates(mentions[:, None], windows))
        chances = scores.double().softmax(1)[:, 1:].numpy()
        at, labels = np.nonzero(chances >= _FAINT)
        votes = rows[["key", "wording"]].iloc[at].reset_index(drop=True)
        votes[0], votes["label"], votes["chance"] = mentions[at], labels, chances[at, labels]
        return votes.assign(fact=row_keys(votes["key"].to_numpy(), labels)), len(rows)

    @staticmethod
    def kept(votes: pd.DataFrame) -> pd.DataFrame:
        votes = votes.drop_duplicates(["fact", "wording"])
        return votes[votes.groupby("key")["wording"].rank("dense") <= MAX_WORDINGS]

    @staticmethod
    def scores(votes: pd.DataFrame) -> pd.DataFrame:
        """The share of the name's mentions that have the type.

        One more mention, of no type, stands for the doubt that a rare run of capitals is a name.
        """
        facts = votes.groupby("fact").agg(key=("key", "first"), total=("chance", "sum"))
        read = facts["key"].map(votes.groupby("key")["wording"].nunique())
        least = np.minimum(facts.groupby("key")["total"].transform("max"), _OTHER_SENSE * read)
        rows = pd.DataFrame({"score": facts["total"] / (read + 1), "wordings": read})
        return rows[facts["total"] >= least]
