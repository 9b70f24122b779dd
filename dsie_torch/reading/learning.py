"""Teach a finder, and then a `PairNetwork`, from the passages that a study chose."""

from dataclasses import replace

import numpy as np
import torch
from torch import nn
from torch.nn.functional import binary_cross_entropy_with_logits

from dsie_torch.data.bags import Bags, Batch
from dsie_torch.io.corpus import NA
from dsie_torch.keys import KeyTable, row_keys
from dsie_torch.nn import Model
from dsie_torch.ragged import row_of_each
from dsie_torch.reading.capitals import CapitalsFinder
from dsie_torch.reading.crops import with_crops
from dsie_torch.reading.examples import denied_cells
from dsie_torch.reading.finder import learn_finder
from dsie_torch.reading.known_names import KnownNames
from dsie_torch.reading.matching import in_longer_names, match
from dsie_torch.reading.network import VARIED, Layout, PairNetwork, TwoNetworks, trust_in_new
from dsie_torch.reading.pairs import Pairs, document_pairs, either_way, labelled, taken
from dsie_torch.reading.reader import Linked
from dsie_torch.reading.roles import Roles
from dsie_torch.reading.study import Study
from dsie_torch.reading.swaps import names_among, swapped_share, swaps_for
from dsie_torch.reading.tokens import TokenNetwork, trainer_for
from dsie_torch.settings import NetworkSettings, TrainerSettings
from dsie_torch.table import Table
from dsie_torch.text.spellings import capitals_of
from dsie_torch.training import EpochReport, Trainer, seeded

_FINDER_WIDTH, _HURRIED_WIDTH, _RATE = 96, 64, 3e-3
_EPOCHS, _FEWEST_STEPS = 5, 400
_HURRIED_FINDER, _HURRIED = 1_400, 1_500  # the most steps for a large text
_ROLE_WEIGHT = 0.3
_CAPITALISED = 0.95
_FEW_NAMES = 0.75  # the share of swapped names, from which a table is about only a few
_NARROW = 1_000  # such names at most, for which the network sees too few counter-examples
_TRUSTING = 0.6  # with less trust in new wordings, a network already doubts all but the table's own
_FAR_SHARE = 0.3  # of the unlisted pairs in two sentences, those that an epoch sees
_KNOWN_SHARES = 0.3, 0.7, 1  # and of any with no, one or two known names
_REPEATS = 0.5  # the power of its windows, by which a listed pair weighs less in each
_UNREAD = 0.03, 0.03, 0.25  # the weight of those in a window that has no listed fact
_ESTIMATING, _ESTIMATING_STEPS = 2, 130  # the epochs, or the steps, that estimate the coverage


class _Lesson(Model):
    """Besides the facts, the network learns which roles the table gives each name."""

    def __init__(
        self, network: PairNetwork, missing: KnownNames, table: Table, entities: np.ndarray
    ) -> None:
        super().__init__(network, missing, labels=[NA, *table.labels])
        self._table, self._entities = table, entities
        self.roles = nn.Linear(network.tokens.width, 2 * len(table.labels))
        nn.init.constant_(self.roles.bias, -3)
        self.outputs: list[nn.Module] = [network.first, network.second, self.roles]

    def batch_loss(self, batch: Batch) -> torch.Tensor:
        assert isinstance(self.scorer, PairNetwork) and isinstance(self.missing, KnownNames)
        scores, mentions, states = self.scorer.read(Layout(batch.candidates))
        entities, tensor = self._entities[mentions], self.scorer.tokens.tensor
        known = np.flatnonzero(self._table.popularity[entities])
        roles = tensor(self._table.roles_of(entities[known]) > 0).float()
        side = binary_cross_entropy_with_logits(
            self.roles(states[tensor(known)].float()), roles, reduction="sum"
        )
        self.missing.observe(batch, scores)
        return self.table_loss(scores, batch) + _ROLE_WEIGHT * side


def finder_for(
    study: Study,
    encoder: nn.Module | None,
    seed: int,
    device: str | None,
    progress: bool,
) -> nn.Module:
    text, table = study.shard.text, study.taught
    matches = match(text, table, study.trust.any_case, inflected=True)
    only_hidden = (table.popularity == 0) & (study.table.popularity > 0)
    believed = study.trust.believed(matches) & ~only_hidden[matches.entity]
    believed &= ~in_longer_names(text, matches)
    with seeded(seed):
        width = _HURRIED_WIDTH if study.large and encoder is None else _FINDER_WIDTH
        tokens = TokenNetwork(study.lexicon, width, encoder)
        return learn_finder(
            tokens,
            text,
            study.stating,
            matches,
            believed,
            study.trust.nested,
            table,
            seed,
            device,
            progress,
            _HURRIED_FINDER if study.large else np.inf,
        )


def fastest_finder(study: Study, seed: int, device: str | None, progress: bool) -> nn.Module:
    """Capitals, if they mark the names of a large text. A network finds more, but slowly."""
    if study.large:
        text = study.shard.text
        matches = match(text, study.taught, study.trust.any_case)
        capitals = capitals_of(text, matches.start[matches.met & matches.outermost])
        if np.mean(capitals > 0) >= _CAPITALISED:
            return CapitalsFinder()
    return finder_for(study, None, seed, device, progress)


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
    closest = keys[own.offsets[:-1], 0]
    new = ~np.isin(closest[closest != 0], shared)
    return shared, float(new.mean()) if len(new) else 1.0


def network_bags(study: Study, linked: Linked) -> tuple[Pairs, Bags]:
    pairs = chosen_pairs(study, linked, document_pairs(linked))
    return pairs, labelled(linked, pairs, study.taught)


def _known(linked: Linked) -> np.ndarray:
    """[mentions] Its entity if the table has facts about it, or -1."""
    return np.where(linked.table.popularity[linked.links.entities], linked.links.entities, -1)


def _is_narrow(known: np.ndarray, novelty: float) -> bool:
    """Whether the table is about a few names, which the text has often and in many wordings."""
    few = swapped_share(known) >= _FEW_NAMES and names_among(known) <= _NARROW
    return few and trust_in_new(novelty) >= _TRUSTING


def _weighted(
    study: Study, linked: Linked, pairs: Pairs, bags: Bags, denied: np.ndarray, known: np.ndarray
) -> tuple[Bags, np.ndarray]:
    """And the chance that an epoch sees each bag, for which its weight makes up."""
    assert bags.pairs is not None and bags.groups is not None and bags.known is not None
    pair, listed = KeyTable().add(row_keys(*bags.pairs.T)), bags.facts.any(axis=1)
    # A pair that fills the text is stated in few of its windows, and must not drown the others.
    weights = np.where(listed, np.bincount(pair)[pair] ** -_REPEATS, 1)
    related = either_way(bags.facts)
    # A table is filled a source at a time, so a window with none of its facts may hold new ones.
    unread = np.bincount(bags.groups, listed)[bags.groups] == 0
    # But if the others are few, or hold only the table's pairs, they alone would mislead.
    lacking = 1 - (~related & ~unread).sum() / related.sum()
    # A table about a few names has no say on the rest of the text.
    rarity = study.rarity * (swapped_share(known) < _FEW_NAMES)
    least = max(lacking, rarity) * study.stands_for
    weights[unread] = np.maximum(_UNREAD, least)[bags.known[unread]]
    sentences = linked.text.sentence_of(linked.found.start[pairs.firsts])
    seen = np.where(related | (np.diff(sentences)[:, 0] == 0), 1, _FAR_SHARE)
    seen = seen * np.where(related, 1, np.array(_KNOWN_SHARES)[bags.known])
    # A verdict is as sure as a listed fact, wherever it stands.
    weights[denied.any(axis=1)], seen[either_way(denied)] = 1, 1
    return replace(bags, weights=(weights / seen).astype(np.float32)), seen


def _roles(linked: Linked, pairs: Pairs, bags: Bags) -> Roles:
    at, labels = np.nonzero(bags.facts[:, 1:])
    mentions = pairs.firsts[at]
    rows = linked.table.row_of(linked.links.entities[mentions], labels)
    return Roles.of(linked.table, rows, linked.text.document_of(linked.found.start[mentions[:, 0]]))


def _fit(trainer: Trainer, missing: KnownNames, bags: Bags) -> None:
    steps = trainer.total_steps() / trainer.settings.epochs
    for report in trainer.epochs():
        # Later the network knows the table by heart, and its best bags say nothing of coverage.
        if report.epoch <= max(_ESTIMATING, _ESTIMATING_STEPS // steps):
            missing.renew(bags)


def learn_network(
    study: Study,
    linked: Linked,
    pairs: Pairs,
    bags: Bags,
    encoder: nn.Module | None,
    settings: NetworkSettings,
    seed: int,
    device: str | None,
    progress: bool,
) -> tuple[Model, list[EpochReport], bool]:
    """Also whether the table is narrow."""
    table, entities, found = linked.table, linked.links.entities, linked.found
    roles, wordings = _roles(linked, pairs, bags), _shared_wordings(pairs, bags)
    spans, varied = np.stack([found.start, found.end], 1), wordings[1] >= VARIED
    narrow = _is_narrow(known := _known(linked), wordings[1])
    swaps = swaps_for(linked.text, study.lexicon, spans, known, narrow)
    denied = denied_cells(study, linked, pairs)
    bags, seen = _weighted(study, linked, pairs, bags, denied, known)
    rates = (np.count_nonzero(bags.facts[:, 1:], axis=0) + 0.5) / len(pairs.candidates)
    if varied and encoder is None:  # an encoder's states have seen the whole window
        bags, seen, sources = with_crops(bags, seen, np.random.default_rng(seed))
        denied = denied[sources]

    def drawn(rng: np.random.Generator) -> np.ndarray:
        return rng.random(len(bags) // 2).repeat(2) < seen  # a pair and its reverse together

    training = TrainerSettings(settings.epochs or _EPOCHS, device=device, learning_rate=_RATE)
    steps = _FEWEST_STEPS, _HURRIED if study.large and not settings.epochs else np.inf
    # A second network helps with unseen wordings, and is worth its time only on a small text.
    twice = study.tokens <= settings.tokens and varied
    count, networks = settings.networks or 1 + twice, []
    for number in range(count):
        with seeded(own := 2 * seed + number):
            tokens = TokenNetwork(study.lexicon, settings.width, encoder)
            networks.append(PairNetwork(tokens, bags.facts.shape[1], *wordings))
            lesson = _Lesson(networks[-1], missing := KnownNames(roles), table, entities)
        networks[-1].first.bias.data[:], tokens.swaps = torch.from_numpy(np.log(rates)), swaps
        missing.denied = denied
        title = f"learning facts ({number + 1} of {count})" if progress else None
        trainer = trainer_for(lesson, lesson.outputs, bags, training, own, steps, title, drawn)
        _fit(trainer, missing, bags)
        tokens.swaps = missing.denied = None
    scorer = networks[0] if count == 1 else TwoNetworks(*networks)
    model = Model(scorer, missing, labels=lesson.labels, arity=2)
    return model.to(lesson.device).eval(), trainer.reports, narrow
