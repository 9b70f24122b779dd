"""Teach a finder, and then a `PairNetwork`, from the passages that a study chose."""

from dataclasses import replace

import numpy as np
import torch
from torch import nn
from torch.nn.functional import binary_cross_entropy_with_logits

from dsie_torch.data.bags import Bags, Batch
from dsie_torch.io.corpus import NA
from dsie_torch.keys import KeyTable, row_keys
from dsie_torch.nn import MissingDataModel, Model
from dsie_torch.ragged import row_of_each
from dsie_torch.reading.finder import learn_finder
from dsie_torch.reading.lexicon import Lexicon
from dsie_torch.reading.matching import match
from dsie_torch.reading.network import Layout, PairNetwork
from dsie_torch.reading.pairs import Pairs, document_pairs, labelled, taken
from dsie_torch.reading.reader import Linked
from dsie_torch.reading.study import Study
from dsie_torch.reading.tokens import TokenNetwork, fit
from dsie_torch.settings import NetworkSettings, TrainerSettings
from dsie_torch.table import Table
from dsie_torch.training import EpochReport, seeded

_FINDER_WIDTH, _RATE, _FEWEST_STEPS = 96, 3e-3, 400
_ROLE_WEIGHT = 0.3
_FAR_SHARE = 0.3  # of the unlisted pairs in two sentences, those that an epoch sees
_REPEATS = 0.5


class KnownNames(MissingDataModel):
    """A table seldom lists a fact about an entity that it has never heard of.

    `coverage` is the chance that it lists a stated fact, if it knows none, one or both of the names.
    """

    coverage: torch.Tensor

    def __init__(self, coverage: tuple[float, ...] = (0.05, 0.2, 0.6)) -> None:
        super().__init__()
        self.register_buffer("coverage", torch.tensor(coverage))

    def bonus(self, bags: Bags, chosen: np.ndarray) -> torch.Tensor:
        assert bags.known is not None
        facts, known = (
            torch.as_tensor(own[chosen], device=self.device) for own in (bags.facts, bags.known)
        )
        bonus = torch.where(facts, torch.inf, (-self.coverage).log1p()[known, None])
        bonus[:, 0] = 0
        return bonus


class _Lesson(Model):
    """Besides the facts, the network learns which roles the table gives each name."""

    def __init__(
        self, network: PairNetwork, missing: MissingDataModel, table: Table, entities: np.ndarray
    ) -> None:
        super().__init__(network, missing, labels=[NA, *table.labels])
        self._table, self._entities = table, entities
        self.roles = nn.Linear(network.tokens.width, 2 * len(table.labels))
        nn.init.constant_(self.roles.bias, -3)

    def batch_loss(self, batch: Batch) -> torch.Tensor:
        assert isinstance(self.scorer, PairNetwork)
        scores, mentions, states = self.scorer.read(batch.candidates)
        entities, tensor = self._entities[mentions], self.scorer.tokens.tensor
        known = np.flatnonzero(self._table.popularity[entities])
        roles = tensor(self._table.roles_of(entities[known]) > 0).float()
        side = binary_cross_entropy_with_logits(
            self.roles(states[tensor(known)]), roles, reduction="sum"
        )
        return self.table_loss(scores, batch) + _ROLE_WEIGHT * side


def finder_for(
    study: Study,
    lexicon: Lexicon,
    encoder: nn.Module | None,
    seed: int,
    device: str | None,
    progress: bool,
) -> nn.Module:
    text, table = study.shard.text, study.taught
    matches = match(text, table, study.trust.any_case)
    only_hidden = (table.popularity == 0) & (study.table.popularity > 0)
    believed = study.trust.believed(matches) & ~only_hidden[matches.entity]
    with seeded(seed):
        tokens = TokenNetwork(lexicon, _FINDER_WIDTH, encoder)
        return learn_finder(
            tokens, text, study.windows, matches, believed, table, seed, device, progress
        )


def chosen_pairs(study: Study, linked: Linked, pairs: Pairs) -> Pairs:
    later = linked.found.start[pairs.firsts].max(axis=1)
    return taken(pairs, np.flatnonzero(np.isin(linked.text.window_of(later), study.windows)))


def _shared_wordings(pairs: Pairs, bags: Bags) -> tuple[np.ndarray, float]:
    """`PairNetwork`'s `wordings` and `novelty`."""
    assert bags.pairs is not None
    listed = np.flatnonzero(bags.facts.any(axis=1))
    own = taken(pairs, listed)
    layout = Layout(own.candidates)
    keys = layout.wordings(layout.tags()[:, 0])
    pair = KeyTable().add(row_keys(*bags.pairs[listed].T))[row_of_each(own.offsets)]
    cells = np.unique(np.stack([keys.ravel(), pair.repeat(keys.shape[1])], 1), axis=0)
    distinct, counts = np.unique(cells[:, 0], return_counts=True)
    shared = distinct[(counts > 1) & (distinct != 0)]
    repeated = np.bincount(pair, np.isin(keys[:, 0], shared)) > 0
    return shared, float(1 - repeated.mean())


def network_bags(study: Study, linked: Linked) -> tuple[Pairs, Bags]:
    pairs = chosen_pairs(study, linked, document_pairs(linked))
    return pairs, labelled(linked, pairs, study.taught)


def learn_network(
    linked: Linked,
    pairs: Pairs,
    bags: Bags,
    tokens: TokenNetwork,
    missing: MissingDataModel,
    settings: NetworkSettings,
    seed: int,
    device: str | None,
    progress: bool,
) -> tuple[Model, list[EpochReport]]:
    table, listed = linked.table, bags.facts.any(axis=1)
    assert bags.pairs is not None
    pair = KeyTable().add(row_keys(*bags.pairs.T))
    # A pair that fills the text is stated in few of its windows, and must not drown the others.
    weights = np.where(listed, np.bincount(pair)[pair] ** -_REPEATS, 1)
    sentences = linked.text.sentence_of(linked.found.start[pairs.firsts])
    seen = np.where(
        listed.reshape(-1, 2).any(axis=1).repeat(2) | (np.diff(sentences)[:, 0] == 0), 1, _FAR_SHARE
    )
    bags = replace(bags, weights=(weights / seen).astype(np.float32))
    with seeded(seed):
        network = PairNetwork(tokens, bags.facts.shape[1], *_shared_wordings(pairs, bags))
        lesson = _Lesson(network, missing, table, linked.links.entities)
    rates = (np.count_nonzero(bags.facts[:, 1:], axis=0) + 0.5) / len(pairs.candidates)
    network.first.bias.data[:] = torch.from_numpy(np.log(rates))

    def drawn(rng: np.random.Generator) -> np.ndarray:
        return rng.random(len(bags) // 2).repeat(2) < seen  # a pair and its reverse together

    training = TrainerSettings(settings.epochs, device=device, learning_rate=_RATE)
    trainer = fit(
        lesson, bags, training, seed, _FEWEST_STEPS, "learning facts" if progress else None, drawn
    )
    return Model(network, missing, labels=lesson.labels, arity=2).to(
        lesson.device
    ).eval(), trainer.reports
