"""Grow lists of names from seeds, or find names with saved patterns."""

from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict, dataclass, replace
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

from dsie_torch.cpi.corpus import TextIndex, open_corpus
from dsie_torch.cpi.drawing import layout
from dsie_torch.cpi.evidence import Evidence
from dsie_torch.cpi.growth import ExpandSettings, Grown
from dsie_torch.cpi.lexicon import stop_list, word_flags
from dsie_torch.cpi.paper import PaperRanking
from dsie_torch.cpi.patterns import Pattern
from dsie_torch.cpi.reuse import apply_patterns
from dsie_torch.cpi.seeds import Seeds, estimate_quality, find_seeds
from dsie_torch.cpi.smoothed import SmoothedRanking
from dsie_torch.errors import InputError, require
from dsie_torch.io.decoding import open_text
from dsie_torch.io.documents import DocumentSource
from dsie_torch.io.files import StrPath, fingerprint, write_json
from dsie_torch.io.limits import bounded_lines
from dsie_torch.io.name_lists import NameLists, read_name_lists
from dsie_torch.io.outputs import output_folder
from dsie_torch.io.records import RowSource, source_name
from dsie_torch.io.report import write_report
from dsie_torch.io.scope import reads_files
from dsie_torch.io.tables import Rows, read_table, write_table
from dsie_torch.io.verdicts import read_verdicts, sifted
from dsie_torch.shards import Workers
from dsie_torch.text.language import language_of
from dsie_torch.text.naming import PLAIN

RESULTS = ("entities.csv", "patterns.csv", "report.html", "metrics.json")
_UNSTATED_PRECISION = 0.9
_JUDGED = "entity", "class"
_TELLING = 1_000_000  # tokens, which show a language
_REPORTED_NAMES, _REPORTED_PATTERNS, _REPORTED_AUTOMATA = 1_500, 30, 6


@dataclass(frozen=True)
class Expansion:
    entities: pd.DataFrame  # class, entity, score, is_seed, mentions, pattern, sentence, document
    patterns: pd.DataFrame  # class, pattern, precision, members, extracted, names
    metrics: dict[str, Any]
    drawings: dict[str, list[dict[str, Any]]]

    def _repr_html_(self) -> str:
        new = self.entities[~self.entities["is_seed"]]
        best = new.groupby("class").head(5)[["class", "entity", "score", "sentence"]]
        title = f"<p><b>{len(new):,} new names.</b> All are in <code>.entities</code>.</p>"
        return title + best.round(2).to_html(index=False, classes="tex2jax_ignore mathjax_ignore")

    def save(self, folder: StrPath, overwrite: bool = False) -> Path:
        """Write `entities.csv`, `patterns.csv`, `report.html` and `metrics.json`."""
        new = self.entities[~self.entities["is_seed"]]
        shown = new.groupby("class").head(_REPORTED_NAMES).drop(columns="is_seed")
        with (
            output_folder(folder, "expand", RESULTS, overwrite, self.metrics["inputs"]) as out,
            out.results() as draft,
        ):
            write_table(self.entities, draft / "entities.csv")
            write_table(self.patterns, draft / "patterns.csv")
            write_report(
                draft / "report.html",
                "expand.html",
                metrics=self.metrics,
                names=shown.to_numpy().tolist(),
                patterns=self.patterns.groupby("class").head(_REPORTED_PATTERNS).to_dict("records"),
                drawings=self.drawings,
            )
            write_json(draft / "metrics.json", self.metrics)
        return out.path


def _precision(cell: str) -> float:
    number = pd.to_numeric(cell.replace(",", ".").removesuffix("%"), errors="coerce")
    precision = float(number) / (100 if cell.endswith("%") else 1) if cell else _UNSTATED_PRECISION
    require(0 <= precision <= 1, f"precision must be a number from 0 to 1, not {cell!r}")
    return precision


def read_patterns(source: StrPath | pd.DataFrame) -> tuple[dict[str, dict[Pattern, float]], Rows]:
    table = read_table(source, ["class", "pattern"], ["precision", "names"])
    require(len(table.frame), f"{source_name(source)} holds no patterns")
    classes: dict[str, dict[Pattern, float]] = {}
    for line, row in zip(table.lines, table.frame.to_dict("records"), strict=True):
        try:
            precision = _precision(row.get("precision", ""))
            classes.setdefault(row["class"], {})[Pattern.parse(row["pattern"])] = precision
        except ValueError as error:
            raise InputError.at(source_name(source), line, str(error)) from error
    return classes, table


def _stop_words(
    source: StrPath | Iterable[str] | None, language: str | None
) -> Callable[[TextIndex], frozenset[str]]:
    """A bad choice fails at once. With none, the text's language decides."""
    if isinstance(source, str | PathLike):
        with open_text(source) as stream:
            source = [word for line in bounded_lines(stream, source) for word in line.split()]
    if source is None and language is None:
        return lambda text: stop_list(language_of(replace(text, tokens=text.tokens[:_TELLING])))
    chosen = stop_list(language or "", source)
    return lambda _: chosen


def _read_seeds(
    seeds: NameLists, verdicts: RowSource | None, settings: ExpandSettings
) -> tuple[pd.DataFrame, Seeds, dict[str, Any]]:
    """The seeds as rows under their keys, and as `Seeds`. A name's last verdict counts."""
    table = read_name_lists(seeds, ("verdict", "is_seed"))
    table = replace(table, frame=table.frame.rename(columns={"is_seed": "in_kb"}))
    table, judged = sifted(table, _JUDGED, source_name(seeds))
    metrics = _start_metrics(table, settings, seeds, verdicts)
    if verdicts is not None:
        more, skipped = read_verdicts(verdicts, _JUDGED)
        judged += more
        metrics["notes"] += [f"Verdicts skipped: {why} ({n})." for why, n in skipped.items()]
    said = [(name, label, True) for name, label in table.frame[[*_JUDGED]].to_numpy()]
    said += [(verdict.names[0], verdict.label, verdict.right) for verdict in judged]
    rows = pd.DataFrame(said, columns=[*_JUDGED, "right"]).astype({"right": bool})
    rows["key"] = PLAIN.of_names(rows["entity"].tolist())
    rows["right"] = rows.groupby(["key", "class"])["right"].transform("last")
    rows = rows.drop_duplicates(["key", "class"]).set_index("key")
    given, wrong = rows[rows["right"]], rows[~rows["right"]]
    require(len(given), "no seed is left: none is judged right")
    known = Seeds.of(given["class"].tolist(), given["entity"].tolist())
    if strange := sorted({*wrong["class"]} - {*known.classes}):
        metrics["notes"].append(f"Verdicts skipped: no seed has their class ({_some(strange)}).")
    keys = [wrong.index[wrong["class"] == label].to_numpy() for label in known.classes]
    return given, replace(known, wrong=keys), metrics


def _some(names: Sequence[str]) -> str:
    return "; ".join(names[:5]) + "; ..." * (len(names) > 5)


def _are_capitalised(corpus: TextIndex, seeds: Seeds, choice: str) -> bool:
    """Whether the corpus capitalises most of each class's seeds, however they were typed."""
    for stride in (10, 1):  # a tenth of the text is usually enough to tell
        _, found, capital = find_seeds(corpus, seeds.names, stride)
        seen = np.bincount(seeds.labels[np.unique(found)] + 1, minlength=len(seeds.classes) + 1)
        if seen[1:].min() >= 5:
            break
    require(
        len(found),
        f"none of the seeds occurs in the {corpus.size:,} tokens of the documents "
        f"({_some(seeds.names)}): check their spelling, or add better-known names",
    )
    counts = np.bincount(found, minlength=len(seeds.names))
    usually = np.bincount(found, capital, len(counts)) > counts / 2
    shares = pd.Series(usually[counts > 0]).groupby(seeds.labels[counts > 0]).mean()
    return (
        bool((shares.drop(-1, errors="ignore") >= 0.5).all())
        if choice == "auto"
        else choice != "any"
    )


def _entities(corpus: TextIndex, label: str, grown: Grown) -> pd.DataFrame:
    names = grown.names
    documents = corpus.document_of(names.starts).tolist()
    columns = {
        "class": label,
        "entity": names.texts,
        "score": names.scores.round(6),
        "is_seed": False,
        "mentions": names.mentions,
        "pattern": names.patterns,
        "sentence": corpus.sentences(names.starts, names.ends),
        "document": [corpus.documents[document] for document in documents],
    }
    frame = pd.DataFrame(columns, index=names.keys)
    return frame.astype(dict.fromkeys(["entity", "pattern", "sentence", "document"], str))


def _with_seeds(found: pd.DataFrame, given: pd.DataFrame, default: float) -> pd.DataFrame:
    """Add the class's seeds as the user spelled them, whether or not the corpus has them."""
    blank = {"score": default, "mentions": 0, "pattern": "", "sentence": "", "document": ""}
    seeds = found.reindex(given.index).fillna(blank)
    seeds[["class", "entity"]], seeds["is_seed"] = given[["class", "entity"]], True
    return seeds.astype({"mentions": int})


def _drawings(grown: Grown) -> list[dict[str, Any]]:
    worth = {one.pattern: one.precision**4 * one.members for one in grown.patterns}
    values = [sum(worth.get(path, 0) for path in one.patterns()) for one in grown.automata]
    best = sorted(np.flatnonzero(values), key=lambda at: -values[at])[:_REPORTED_AUTOMATA]
    return [layout(grown.automata[at]) for at in best]


def _result(
    corpus: TextIndex,
    grown: dict[str, Grown],
    frames: list[pd.DataFrame],
    capitalised: bool,
    metrics: dict[str, Any],
) -> Expansion:
    entities = pd.concat(frames).sort_values("score", ascending=False, kind="stable")
    kind = "capitalised" if capitalised else "any"
    patterns = pd.DataFrame(
        [
            (label, str(pattern), round(float(precision), 4), int(members), int(extracted), kind)
            for label, one in grown.items()
            for pattern, precision, members, extracted in one.patterns
        ],
        columns=["class", "pattern", "precision", "members", "extracted", "names"],
    )
    new = entities.loc[~entities["is_seed"], "class"].value_counts()
    for label, one in grown.items():
        counts = {"new_names": int(new.get(label, 0)), "patterns": len(one.patterns)}
        metrics["classes"].setdefault(label, {}).update(counts)
    if not len(new):
        metrics["notes"].append("No new names were found: more text or more seeds would help.")
    metrics["notes"] += [f"In the documents: {why} ({n})." for why, n in corpus.skipped.items()]
    metrics["inputs"] |= corpus.fingerprints
    size = {"documents": len(corpus.documents), "tokens": corpus.size}
    metrics = {"status": "ok", "names": kind, "corpus": size, **metrics}
    drawings = {label: _drawings(one) for label, one in grown.items()}
    return Expansion(entities.reset_index(drop=True), patterns, metrics, drawings)


def _start_metrics(table: Rows, settings: ExpandSettings, *sources: object) -> dict[str, Any]:
    return {
        "classes": {},
        "notes": [f"Rows skipped: {why} ({count})." for why, count in table.skipped.items()],
        "settings": asdict(settings),
        "inputs": {
            str(one): fingerprint(one) for one in sources if isinstance(one, str | PathLike)
        },
    }


def _review_seeds(seeds: Seeds, mentions: np.ndarray, metrics: dict[str, Any]) -> None:
    notes = metrics["notes"]
    if shared := seeds.take(seeds.labels < 0).names:
        notes.append(f"In several classes, so evidence for none ({len(shared):,}): {_some(shared)}")
    require(
        mentions[seeds.labels >= 0].any(),
        "no seed can be used: each is in several classes, or never stands in the documents as a "
        "whole name (names=any also finds lower-case terms, and those with numbers)",
    )
    for number, label in enumerate(seeds.classes):
        own = seeds.labels == number
        found = int((mentions[own] > 0).sum())
        metrics["classes"][label] = {"seeds": int(own.sum()), "seeds_found": found}
        if not found:
            notes.append(f"{label} was not grown: the documents have none of its own seeds.")
        elif missing := seeds.take(own & (mentions == 0)).names:
            notes.append(f"{label} seeds not found as names ({len(missing):,}): {_some(missing)}")
        if 0 < found < 5:
            notes.append(f"{label} rests on {found} of its seeds; ten or more give a better list.")


@reads_files
def expand(
    docs: DocumentSource,
    seeds: NameLists,
    *,
    verdicts: RowSource | None = None,
    stop_words: StrPath | Iterable[str] | None = None,
    cache: StrPath | None = None,
    workers: int | None = None,
    cluster: str | None = None,
    encoding: str | None = None,
    **options: Any,
) -> Expansion:
    """Find more names like `seeds` in `docs`. `options` are the fields of `ExpandSettings`."""
    settings, where = ExpandSettings(**options), Workers(workers, cluster)
    stops = _stop_words(stop_words, settings.language)
    given, known, metrics = _read_seeds(seeds, verdicts, settings)
    # The matrices are small, and BLAS threads would only fight the held-out run for cores.
    with open_corpus(docs, cache, where) as corpus, threadpool_limits(1, "blas"):
        capitalised = _are_capitalised(corpus, known, settings.names)
        paper = settings.ranking == "paper"
        ranking = (
            PaperRanking(corpus, word_flags(corpus, stops(corpus)), capitalised, settings, where)
            if paper
            else SmoothedRanking(corpus, Evidence(corpus, stops(corpus), capitalised), settings)
        )
        mentions = ranking.mentions(known)
        _review_seeds(known, mentions, metrics)
        if not corpus.has_documents:
            metrics["notes"].append(
                "The text has few document breaks (blank lines), so each sentence counted as a "
                "document in weighing words."
            )
        with ThreadPoolExecutor(1) as pool:
            check = pool.submit(
                estimate_quality, ranking.listed_keys, known, mentions > 0, settings
            )
            grown = dict(zip(known.classes, ranking.grow(known), strict=True))
        estimates = check.result()
        frames = []
        for (label, one), estimate, wrong in zip(
            grown.items(), estimates, known.wrong, strict=True
        ):
            metrics["classes"][label] |= estimate
            found, own = _entities(corpus, label, one), given[given["class"] == label]
            frames.append(_with_seeds(found, own, float(not paper)))
            frames.append(found[~found.index.isin(np.append(known.keys, wrong))][: settings.size])
        return _result(corpus, grown, frames, capitalised, metrics)


@reads_files
def find_with_patterns(
    docs: DocumentSource,
    patterns: StrPath | pd.DataFrame,
    *,
    stop_words: StrPath | Iterable[str] | None = None,
    cache: StrPath | None = None,
    workers: int | None = None,
    cluster: str | None = None,
    encoding: str | None = None,
    **options: Any,
) -> Expansion:
    """List the names that fill `patterns`, a table such as `Expansion.patterns`, in `docs`."""
    settings, where = ExpandSettings(**options), Workers(workers, cluster)
    stops = _stop_words(stop_words, settings.language)
    classes, table = read_patterns(patterns)
    stated = table.frame.get("names", []) if settings.names == "auto" else [settings.names]
    capitalised = "any" not in set(stated)
    with open_corpus(docs, cache, where) as corpus:
        found = apply_patterns(
            corpus, word_flags(corpus, stops(corpus)), capitalised, [*classes.values()]
        )
        grown = dict(zip(classes, found, strict=True))
        frames = [_entities(corpus, label, one)[: settings.size] for label, one in grown.items()]
        return _result(
            corpus, grown, frames, capitalised, _start_metrics(table, settings, patterns)
        )
