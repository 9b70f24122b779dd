"""Some roles are filled from a closed set, such as countries. A new name in one is suspect."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from dsie_torch.keys import KeyTable, row_keys
from dsie_torch.table import Table

_OPEN = 30  # new names that every role starts with, so that a small table closes none
_WEIGHT = 0.4  # the network has seen the names too, and knows part of this


@dataclass(frozen=True, eq=False)
class Roles:
    held: np.ndarray  # a key for each entity, side and relation that the table joins
    novelty: np.ndarray  # [sides, relations] how often a document brings a name new to the role

    @classmethod
    def of(cls, table: Table, stated: np.ndarray, documents: np.ndarray) -> Roles:
        """By leaving out each of the `documents`, in which the table's `stated` rows meet."""
        home = -1 - np.arange(len(table))
        home[stated] = documents
        held, novelty, size = [], [], len(table.labels)
        for side, entities in enumerate(table.arguments.T):
            held.append(row_keys(table.keys[entities], side, table.label))
            uses = pd.DataFrame({"role": held[-1], "label": table.label, "home": home})
            uses = uses.drop_duplicates()
            met = uses["home"] >= 0
            new, every = (
                np.bincount(uses["label"][own], minlength=size)
                for own in (met & ~uses["role"].duplicated(keep=False), met)
            )
            novelty.append((new + _OPEN) / (every + _OPEN))
        return cls(np.unique(held), np.array(novelty))

    @cached_property
    def _held(self) -> KeyTable:
        return KeyTable(self.held)

    def log_odds(self, keys: np.ndarray, labels: np.ndarray) -> np.ndarray:
        """What facts lose for those of their [n, sides] entities that are new to their roles.

        Where both sides are closed, the table is a thorough one, and any new fact is suspect.
        """
        new = [self._held.find(row_keys(own, side, labels)) < 0 for side, own in enumerate(keys.T)]
        logs = np.log(self.novelty[:, labels])
        return _WEIGHT * ((logs * new).sum(axis=0) + logs.max(axis=0))
