"""What a trained model's own votes teach: which sentences to read, and which wordings to trust."""

import numpy as np

from dsie_torch.facts.scores import by_phrase
from dsie_torch.facts.statements import Judge
from dsie_torch.nn import Model
from dsie_torch.pipelines.extractor import Extractor
from dsie_torch.reading.matching import match
from dsie_torch.reading.mentions import Shard, Spool
from dsie_torch.reading.reader import Reader
from dsie_torch.reading.skimming import Heard, Skimmed, Skimmer, only
from dsie_torch.reading.tokens import TokenNetwork
from dsie_torch.reading.track_record import Checked, TrackRecord
from dsie_torch.shards import Workers, map_shards
from dsie_torch.table import Table

_SKIMMER_SAMPLE, _RECORD_SAMPLE = 900_000, 3_000_000  # tokens that are read


def _placed(model: Model, reader: Reader, where: Workers) -> tuple[Judge, Workers]:
    placed, where = Extractor(model, reader).placed(where)
    return Judge(placed.model, placed.reader, Judge.usual_min_score), where


def _heard(judge: Judge, shard: Shard) -> Heard:
    linked = judge.read(shard, judge.reader.matches(shard.text))
    votes = by_phrase(judge.model, judge.votes(linked)[0])
    columns = (votes[name].to_numpy() for name in ("chance", "label"))
    return Heard(shard.text, linked.found.start[votes[[0, 1]]], *columns)


def learn_skimmer(model: Model, reader: Reader, spool: Spool, where: Workers) -> Skimmer | None:
    judge, where = _placed(model, reader, where)
    lexicons = (part.lexicon for part in model.modules() if isinstance(part, TokenNetwork))
    parts = [*map_shards(_heard, judge, spool.sample(_SKIMMER_SAMPLE), where)]
    return Skimmer.of(parts, next(lexicons, None))


def _about(table: Table, reader: Reader, shard: Shard) -> Skimmed:
    """The sentences that would be read, and that name one of the table's entities."""
    text, matches = shard.text, reader.matches(shard.text)
    names = matches or match(text, table)
    starts = names.start[names.outermost & (table.popularity[names.entity] > 0)]
    chosen = np.bincount(text.sentence_of(starts), minlength=len(text.sentence_offsets) - 1) > 0
    if skimmer := reader.skimmer:
        chosen &= skimmer.chosen(text)
    return only(chosen, shard, matches, skimmer.reach if skimmer else None)


def _checked(context: tuple[Judge, Table], shard: Shard) -> Checked:
    judge, table = context
    part = _about(table, judge.reader, shard)
    linked = judge.read(part.shard, part.matches)
    votes = part.own(judge.votes(linked)[0], linked.found)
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
    shards = spool.shown("checking wordings", _RECORD_SAMPLE * every // read)
    return TrackRecord.of([*map_shards(_checked, (judge, table), shards, where)])
