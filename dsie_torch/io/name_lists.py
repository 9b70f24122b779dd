"""Names by class: seeds, and the lists grown from them."""

from collections.abc import Iterable, Mapping, Sequence

import numpy as np
import pandas as pd

from dsie_torch.errors import InputError, require
from dsie_torch.io.files import StrPath
from dsie_torch.io.records import source_name
from dsie_torch.io.tables import Rows, read_table

type NameLists = StrPath | pd.DataFrame | Mapping[str, Iterable[str]]
_ONLY_CLASS = "entity"


def read_name_lists(source: NameLists, optional: Sequence[str] = ()) -> Rows:
    """Columns `entity` and `class`. A table with no class column is one class."""
    if isinstance(source, Mapping):
        require(not any(isinstance(v, str) for v in source.values()), "give each class a list")
        rows = [(label, name) for label, names in source.items() for name in names]
        source = pd.DataFrame(rows, columns=["class", "entity"])
    table = read_table(source, ["entity"], ["class", *optional])
    require(len(table.frame), f"{source_name(source)} holds no names")
    if "class" not in table.frame:
        table.frame["class"] = _ONLY_CLASS
    for row in np.flatnonzero(table.frame["class"] == "")[:1]:
        raise InputError.at(source_name(source), table.lines[row], "the name has no class")
    return table
