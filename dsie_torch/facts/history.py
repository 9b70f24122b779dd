"""What a run found, kept so that a later one can add to it."""

import json
from collections import Counter
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from safetensors import SafetensorError
from safetensors.numpy import load_file, save

from dsie_torch.errors import InputError, require
from dsie_torch.facts.merging import looked_up
from dsie_torch.facts.pooling import pooled
from dsie_torch.facts.statements import ROLES, Judge, Statements
from dsie_torch.io.files import StrPath
from dsie_torch.keys import row_keys, string_keys
from dsie_torch.table import Table, label_key

FOLDER, _VERSION = "evidence", 2
_FRAMES = "votes", "passages", "short_forms"
_OF_AN_ENTITY = "label", "name", "id", "entity", "key"


def _relinked(rows: pd.DataFrame, judge: Judge, restemmed: bool) -> pd.DataFrame:
    """Rows with the columns `_OF_AN_ENTITY`, as they would be with the judge's table."""
    table = judge.table
    entities, names = table.find_names(rows["label"].tolist()), rows["label"].tolist()
    keys = np.where(restemmed & (rows["id"] == ""), table.naming.of_names(names), rows["key"])
    at = np.flatnonzero(entities >= 0)
    keys[at], own = table.keys[entities[at]], table.described(entities[at]).set_axis(rows.index[at])
    # A mention's own id stays, and a verdict does not respell a name.
    own = own[
        ((own["id"] != "") | (rows["id"].iloc[at] == ""))
        & (entities[at] < len(judge.reader.table.spellings))
    ]
    rows = rows.assign(entity=entities, key=keys)
    rows.loc[own.index, [*own]] = own
    return rows


def relinked(
    found: Statements, judge: Judge, labels: np.ndarray | None = None, restemmed: bool = False
) -> tuple[Statements, pd.Series]:
    """For the judge's table, and with new numbers for the `labels`. Also what each fact became."""
    rows, forms, table = found.passages.reset_index(drop=True), found.short_forms, judge.table
    for role in ROLES[table.arity]:
        columns = [role, *(f"{role}_{what}" for what in _OF_AN_ENTITY[1:])]
        rows[columns] = _relinked(rows[columns].set_axis(_OF_AN_ENTITY, axis=1), judge, restemmed)
    if len(forms := forms[:0] if restemmed else forms):
        forms = _relinked(forms.reset_index(drop=True), judge, False)
    votes = found.votes
    if labels is not None and (labels != np.arange(len(labels))).any():
        rows["label"] = labels[rows["label"]]
        votes = votes[votes["fact"].isin(rows["fact"])]  # the others do not tell their label
    keys = (rows[f"{role}_key"].to_numpy() for role in ROLES[table.arity])
    facts = row_keys(*keys, rows["label"].to_numpy())
    renamed = pd.Series(facts, rows["fact"])[~rows["fact"].duplicated().to_numpy()]
    votes, rows = votes.assign(fact=looked_up(votes["fact"], renamed)), rows.assign(fact=facts)
    found = found._replace(votes=votes, evidence=rows, passages=rows, short_forms=forms)
    return pooled([found], judge.kept), renamed


def _lasting_keys(table: Table) -> dict[str, np.ndarray]:
    """For `Statements`' entities and facts of the table, which another numbers differently."""
    names = string_keys(table.spellings)
    facts = row_keys(*names[table.arguments].T)
    return {"named": names, "together": facts, "near": facts}


def _about(judge: Judge) -> dict[str, Any]:
    table = judge.table
    return {
        "version": _VERSION,
        "judge": [type(judge).__name__, judge.merges],
        "faintest": judge.faintest * (table.arity == 2),  # typing keeps the same at any min_score
        "labels": judge.model.labels[1:],
        "stemmer": table.naming.stemmer,
        "names": int(row_keys(table.keys, table.entity_of, np.arange(len(table.keys))).sum()),
    }


@dataclass(frozen=True)
class History:
    frames: dict[str, pd.DataFrame]  # of `Statements`, before spellings are joined
    keys: dict[str, np.ndarray]  # `_lasting_keys`, and the facts that were `listed`
    about: dict[str, Any]

    @classmethod
    def of(cls, found: Statements, listed: np.ndarray, judge: Judge) -> History:
        keys = {name: own[getattr(found, name)] for name, own in _lasting_keys(judge.table).items()}
        frames = {name: getattr(found, name) for name in _FRAMES}
        return cls(frames, keys | {"listed": listed}, _about(judge) | {"sizes": found.sizes})

    def check(self, min_score: float | None) -> None:
        lowest = self.about["faintest"]
        require(
            (min_score or Judge.usual_min_score) >= lowest,
            f"previous= kept no evidence under {lowest}: give min_score={lowest} or more",
        )

    def statements(self, judge: Judge) -> tuple[Statements, np.ndarray]:
        """As the judge would have numbered them, and the facts that were listed."""
        then, now, listed = self.about, _about(judge), self.keys["listed"]
        require(then["judge"] == now["judge"], "previous= was read by another kind of model")
        numbers = {label_key(label): at for at, label in enumerate(now["labels"])}
        lost = [label for label in then["labels"] if label_key(label) not in numbers]
        require(not lost, f"previous= has facts of {', '.join(lost)}, which this model lacks")
        parts = {
            name: np.flatnonzero(np.isin(own, self.keys[name]))
            for name, own in _lasting_keys(judge.table).items()
        }
        evidence = self.frames["passages"].drop_duplicates("fact")
        own: dict[str, Any] = self.frames | parts
        found = Statements(evidence=evidence, sizes=Counter(then["sizes"]), **own)
        if all(then[key] == now[key] for key in ("labels", "names")):
            return found, listed
        labels = np.array([numbers[label_key(label)] for label in then["labels"]])
        found, renamed = relinked(found, judge, labels, then["stemmer"] != now["stemmer"])
        return found, looked_up(pd.Series(listed), renamed)

    def save(self, run: Path) -> None:
        """Text goes into JSON, since Parquet refuses the lone surrogates of scraped text."""
        arrays, texts = dict(self.keys), {name: dict[str, Any]() for name in _FRAMES}
        for name, frame in self.frames.items():
            for column, cells in frame.items():
                if pd.api.types.is_numeric_dtype(cells):
                    arrays[f"{name}.{column}"] = np.ascontiguousarray(cells)
                texts[name][column] = None if f"{name}.{column}" in arrays else cells.tolist()
        (folder := run / FOLDER).mkdir()
        (folder / "texts.json").write_text(json.dumps(self.about | {"frames": texts}))
        (folder / "numbers.safetensors").write_bytes(save(arrays))

    @classmethod
    def load(cls, run: StrPath) -> History:
        folder = Path(run).expanduser() / FOLDER
        require(folder.is_dir(), f"previous={run} is no run of dsie extract: it has no {FOLDER}/")
        try:
            about = json.loads((folder / "texts.json").read_bytes())
            arrays = load_file(folder / "numbers.safetensors")
            if about["version"] != _VERSION:
                raise ValueError("another version of dsie wrote it")
            frames = {
                name: pd.DataFrame(
                    {
                        column: arrays[f"{name}.{column}"]
                        if cells is None
                        else pd.Series(cells, dtype=object)
                        for column, cells in texts.items()
                    }
                )
                for name, texts in about.pop("frames").items()
            }
            return cls(
                frames, {name: own for name, own in arrays.items() if "." not in name}, about
            )
        except (OSError, ValueError, LookupError, TypeError, SafetensorError) as error:
            raise InputError(f"{folder} cannot be read: {error}") from error
