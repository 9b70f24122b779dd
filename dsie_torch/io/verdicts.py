"""What a reviewer found right or wrong."""

from dataclasses import dataclass, replace

from dsie_torch.errors import InputError
from dsie_torch.io.corpus import NA
from dsie_torch.io.records import RowSource, source_name
from dsie_torch.io.tables import Rows, read_table

_RIGHT, _WRONG = ("right", "yes", "true", "1"), ("wrong", "no", "false", "0")
REVIEWED = "verdict", "in_kb"  # the columns that mark a table as a run's list of facts


@dataclass(frozen=True)
class Verdict:
    names: list[str]
    label: str  # NA: no relation holds between the names
    right: bool
    taught: bool = False  # the model learned from it, so its score says nothing of other facts
    clues: dict[str, float] | None = None  # what the run that first listed it saw of it


def _verdicts(rows: Rows, columns: tuple[str, ...], source: str) -> list[Verdict | None]:
    found: list[Verdict | None] = []
    cells = rows.frame.reindex(columns=[*columns, "verdict"], fill_value="").to_numpy().tolist()
    for line, (first, label, *others, cell) in zip(rows.lines, cells, strict=True):
        if (word := cell.casefold()) not in ("", *_RIGHT, *_WRONG):
            problem = f"the verdict must be right or wrong (yes/no, true/false, 1/0), not {cell!r}"
            raise InputError.at(source, line, problem)
        right = word in _RIGHT and label != NA
        found.append(Verdict([first, *others], label, right) if word or label == NA else None)
    return found


def read_verdicts(
    source: RowSource, columns: tuple[str, ...]
) -> tuple[list[Verdict], dict[str, int]]:
    """And the rows that were left out, by reason."""
    rows = read_table(source, (*columns, "verdict"))
    return [*filter(None, _verdicts(rows, columns, source_name(source)))], rows.skipped


def sifted(rows: Rows, columns: tuple[str, ...], source: str) -> tuple[Rows, list[Verdict]]:
    """A table's facts, and its verdicts. A run's own guess is no fact until it is judged right."""
    if "verdict" not in rows.frame:
        return rows, []
    verdicts = _verdicts(rows, columns, source)
    new = rows.frame.reindex(columns=["in_kb"], fill_value="")["in_kb"].str.casefold().isin(_WRONG)
    skipped, kept = dict(rows.skipped), []
    for at, (verdict, guess) in enumerate(zip(verdicts, new, strict=True)):
        if verdict.right if verdict else not guess:
            kept.append(at)
        else:
            why = "judged wrong" if verdict else "not in_kb, and not judged"
            skipped[why] = skipped.get(why, 0) + 1
    frame, lines = rows.frame.iloc[kept].reset_index(drop=True), [rows.lines[at] for at in kept]
    return replace(rows, frame=frame, skipped=skipped, lines=lines), [*filter(None, verdicts)]
