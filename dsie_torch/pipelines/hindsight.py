"""What a trained model's own votes teach: which sentences to read, and which wordings to trust."""

from itertools import islice

import numpy as np

from dsie_torch.facts.scores import by_phrase
from dsie_torch.facts.statements import Judge
from dsie_torch.nn import Model
from dsie_torch.pipelines.extractor import Extractor
from dsie_torch.reading.matching import match
from dsie_torch.reading.mentions import Part, Shard, Spool, as_shard
from dsie_torch.reading.reader import Reader
from dsie_torch.reading.skimming import Heard, Skimmed, Skimmer, only
from dsie_torch.reading.tokens import TokenNetwork
from dsie_torch.reading.track_record import Checked, TrackRecord
from dsie_torch.shards import Workers, map_shards
from dsie_torch.table import Table

_SKIMMER_SAMPLE, _RECORD_SAMPLE = 900_000, 3_000_000  # tokens that are read
_AGAIN = 2  # shards of that sample that are also skimmed


def _placed(model: Model, reader: Reader, where: Workers) -> tuple[Judge, Workers]:
    placed, where = Extractor(model, reader).placed(where)
    return Judge(placed.model, placed.reader, Judge.usual_min_score), where


def _heard(judge: Judge, shard: Shard) -> Heard:
    _, votes, _, places = judge.heard(shard, judge.reader.matches(shard.text))
    votes = by_phrase(judge.model, votes)
    columns = (votes[name].to_numpy() for name in ("chance", "label"))
    return Heard(shard.text, places[votes[[0, 1]]], *columns)


def learn_skimmer(model: Model, reader: Reader, spool: Spool, where: Workers) -> Skimmer | None:
    def heard(reader: Reader, most: int | None = None) -> list[Heard]:
        judge, workers = _placed(model, reader, where)
        return [*map_shards(_heard, judge, islice(spool.sample(_SKIMMER_SAMPLE), most), workers)]

    lexicons = (part.lexicon for part in model.modules() if isinstance(part, TokenNetwork))
    skimmer = Skimmer.of(whole := heard(reader), next(lexicons, None))
    return skimmer and skimmer.making_up(whole, heard(reader.replacing(skimmer=skimmer), _AGAIN))


def _about(table: Table, reader: Reader, shard: Shard) -> Skimmed:
    """The sentences that would be read, and that name one of the table's entities."""
    text, matches = shard.text, reader.matches(shard.text)
    names = matches or match(text, table)
    starts = names.start[names.outermost & (table.popularity[names.entity] > 0)]
    chosen = np.bincount(text.sentence_of(starts), minlength=len(text.sentence_offsets) - 1) > 0
    if skimmer := reader.skimmer:
        chosen &= skimmer.chosen(text)
    return only(chosen, shard, matches, skimmer.reach if skimmer else None)


def _checked(context: tuple[Judge, Table], shard: Part) -> Checked:
    judge, table = context
    linked, votes, *_ = judge.heard_in(_about(table, judge.reader, as_shard(shard)))
    return Checked.of(linked.text, linked.found, linked.links.entities, votes, table)


def learn_record(
    model: Model, reader: Reader, table: Table, spool: Spool, where: Workers
) -> TrackRecord | None:
    """`table` is the reader's, but for the hidden facts."""
    sizes = [
        (len(_about(table, reader, shard).origins), len(shard.text.tokens))
        for shard in spool.sample(_SKIMMER_SAMPLE)
    ]
    read, every = np.sum(sizes, axis=0).tolist()
    judge, where = _placed(model, reader, where)
    shards = spool.parts("checking wordings", _RECORD_SAMPLE * every // read)
    return TrackRecord.of([*map_shards(_checked, (judge, table), shards, where)])
