"""Which mentions name one entity: `Holt` after `Mira Holt`, `Acme Corp`, `cisplatin (CDDP)`."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from dsie_torch.jit import kernel
from dsie_torch.keys import KeyTable, find_slot, first_positions, mix, row_keys, string_keys
from dsie_torch.nn.components import Component
from dsie_torch.reading.mentions import Found
from dsie_torch.table import Table
from dsie_torch.text.forms import GUESS, ID, is_legal_ending
from dsie_torch.text.naming import PLAIN, Occurrences, is_word, name_key
from dsie_torch.text.text import Text

_CAPITAL, _ACRONYM, _BRACKET, _ENDING = 1, 2, 4, 8


class Links(NamedTuple):
    full: np.ndarray  # [mentions] the mention that spells the name out, often itself
    keys: np.ndarray  # [mentions] equal for mentions of one entity, in any document
    entities: np.ndarray  # [mentions] in the table, or -1


def _flags(words: list[str]) -> np.ndarray:
    return np.array(
        [
            _CAPITAL * word[0].isupper()
            | _ACRONYM * (sum(map(str.isupper, word)) > 1)
            | _BRACKET * (word in "(\uff08")
            | _ENDING * is_legal_ending(word)
            for word in words
        ],
        np.int8,
    )


def _initials(words: list[str]) -> np.ndarray:
    return np.array([ord((name_key(word) or word)[0]) for word in words], np.int64)


def with_endings(text: Text, ends: np.ndarray) -> np.ndarray:
    """The ends of spans, moved past a legal ending that follows: `Acme, Inc`."""
    ending = np.append(text.per_word(_flags)[text.tokens] & _ENDING > 0, [False, False])
    ending[text.sentence_offsets] = False
    mark = np.append(~is_word(text), False)
    return np.select([ending[ends], mark[ends] & ending[ends + 1]], [ends + 1, ends + 2], ends)


def _without_endings(text: Text, starts: np.ndarray, ends: np.ndarray) -> np.ndarray:
    spare = (text.per_word(_flags)[text.tokens] & _ENDING > 0) | ~is_word(text)
    last = np.maximum.accumulate(np.where(spare, -1, np.arange(len(spare))))[ends - 1]
    return np.where(last >= starts, last + 1, ends)


def only_endings(text: Text, found: Found) -> np.ndarray:
    """bool: it has no word but a legal ending."""
    word = (text.per_word(_flags)[text.tokens] & _ENDING == 0) & is_word(text)
    before = np.append(0, word.cumsum())
    return before[found.end] == before[found.start]


def _proper(text: Text, starts: np.ndarray, ends: np.ndarray) -> np.ndarray:
    """Which spans have several words, all with capitals: `Mira Holt`, not `Bank of England`."""
    small = (text.per_word(_flags)[text.tokens] & _CAPITAL == 0) & is_word(text)
    before = np.append(0, small.cumsum())
    return (ends - starts > 1) & (before[ends] == before[starts])


def surnames(text: Text, found: Found) -> Found:
    """Where the last word of such a name comes again in its document, outside every name."""
    whole = found.end == _without_endings(text, found.start, found.end)
    names = found.take(whole & _proper(text, found.start, found.end))
    size = len(text.tokens) + 1
    depth = (
        np.bincount(found.start, minlength=size) - np.bincount(found.end, minlength=size)
    ).cumsum()
    free = np.flatnonzero((depth[:-1] == 0) & np.isin(text.tokens, text.tokens[names.end - 1]))
    lasts = KeyTable()
    firsts = first_positions(
        lasts.add(row_keys(text.document_of(names.start), text.tokens[names.end - 1]))
    )
    own = lasts.find(row_keys(text.document_of(free), text.tokens[free]))
    names, free = names.take(firsts[own[own >= 0]]), free[own >= 0]
    return replace(names, start=free, end=free + 1, id=np.full(len(free), -1)).take(
        free >= names.end
    )


def _spellings(text: Text, starts: np.ndarray, ends: np.ndarray, table: Table) -> np.ndarray:
    """The table's spelling that each span is, or -1."""
    names = table.spelling_of(table.naming.of_spans(text, starts, ends))
    at = np.flatnonzero(names >= 0)
    right = table.written_right(text, Occurrences(starts, ends, names).take(at))
    names[at[~right | (table.kind[names[at]] == GUESS)]] = -1
    return names


class Linker(Component):
    """Mentions with one spelling are one entity. Override `antecedents`, or `forward`."""

    def antecedents(self, text: Text, found: Found, named: Links, table: Table) -> np.ndarray:
        """[mentions] The mention that each stands for, or itself. `named` goes by spelling."""
        return named.full

    def forward(self, text: Text, found: Found, table: Table) -> Links:
        bare = _without_endings(text, found.start, found.end)
        keys = table.naming.of_spans(text, found.start, bare)
        whole, short = (_spellings(text, found.start, end, table) for end in (found.end, bare))
        spellings, said = np.where(whole >= 0, whole, short), table.find_names(found.ids)
        said = np.append(said, -1)[found.id]
        documents = text.document_of(found.start)
        entities = table.settled(documents, np.where(said < 0, spellings, said))
        keys[entities >= 0] = table.keys[entities[entities >= 0]]
        full = self.antecedents(text, found, Links(np.arange(len(found)), keys, entities), table)
        # The table may know only the short form, as it knows `CDDP`.
        lent = np.flatnonzero((entities >= 0) & (entities[full] < 0))
        # A surname may be a town's name too, so it needs a partner from the table.
        last = text.tokens[bare - 1]
        surname = (bare - found.start == 1) & (last == last[full])
        places = np.stack([documents, entities], 1)
        lent = lent[~surname[lent] | (table.support(places[entities >= 0], places[lent])[1] > 0)]
        entities[full[lent]], keys[full[lent]] = entities[lent], keys[lent]
        return Links(full, keys[full], entities[full])


def by_ids(text: Text, found: Found, links: Links, table: Table) -> Links:
    """A mention's id decides. One that the table lacks is new, unless the table goes by names."""
    if not len(at := np.flatnonzero(found.id >= 0)):
        return links
    full, keys, entities = (part.copy() for part in links)
    ids, said = string_keys(found.ids)[found.id[at]], table.find_names(found.ids)[found.id[at]]
    groups = KeyTable().add(row_keys(text.document_of(found.start[at]), ids))
    spelt = np.where(np.append(table.kind, ID)[entities[at]] == ID, -1, entities[at])
    by_name = np.full(len(at), -1)
    np.maximum.at(by_name, groups, spelt)
    entities[at] = np.where(said >= 0, said, by_name[groups])
    keys[at] = np.where(entities[at] >= 0, np.append(table.keys, 0)[entities[at]], ids)
    longest = np.argsort((found.start - found.end)[at], kind="stable")
    full[at] = at[longest[np.unique(groups[longest], return_index=True)[1]]][groups]
    return Links(full[full], keys[full], entities[full])


@kernel
def _acronyms(
    tokens: np.ndarray, letters: np.ndarray, starts: np.ndarray, ends: np.ndarray
) -> np.ndarray:
    """The key of each span's initials, or 0 if it has under two. `letters` are as `of_words`."""
    keys = np.zeros(len(starts), np.int64)
    for span in range(len(starts)):
        count = 0
        for word in tokens[starts[span] : ends[span]]:
            keys[span] = keys[span] * letters[word, 1] + letters[word, 0]
            count += letters[word, 0] != 0
        keys[span] *= count > 1
    return keys


def _first_letters(words: list[str]) -> np.ndarray:
    return PLAIN.of_words([word[0] if word[0].isalpha() else "." for word in words])


def _first_capitals(words: list[str]) -> np.ndarray:
    return PLAIN.of_words([word[0] if word[0].isupper() else "." for word in words])


@kernel
def _antecedents(
    documents: np.ndarray,
    spans: np.ndarray,
    keys: np.ndarray,
    asked: np.ndarray,
    short_keys: np.ndarray,
    dependent: np.ndarray,
    bracketed: np.ndarray,
) -> np.ndarray:
    """`short_keys` [mentions, forms] holds what each may be shortened to, or 0; see `asked`."""
    capacity = 16
    while capacity < 2 * (short_keys.shape[1] + 1) * len(keys):
        capacity *= 2
    slots, full = np.zeros((capacity, 2), np.int64), np.arange(len(keys))
    for mention in range(len(keys)):
        seen, shortened = mix(1, 2 * documents[mention]), mix(1, 2 * documents[mention] + 1)
        key = mix(seen, keys[mention])
        slot = find_slot(slots, key)
        if slots[slot, 1] == 0:
            longer = slots[find_slot(slots, mix(shortened, asked[mention])), 1] - 1
            if dependent[mention] and longer >= 0 and spans[longer, 1] <= spans[mention, 0]:
                full[mention] = full[longer]
            elif bracketed[mention] >= 0:
                full[mention] = full[bracketed[mention]]
            slots[slot, 0], slots[slot, 1] = key, full[mention] + 1
        full[mention] = slots[slot, 1] - 1
        for form in short_keys[mention]:
            key = mix(shortened, form)
            slot = find_slot(slots, key)
            if form != 0 and slots[slot, 1] == 0:
                slots[slot, 0], slots[slot, 1] = key, mention + 1
    return full


class ShortForms(Linker):
    """Within a document, a name's last word, or its first and last, stand for it once it is given.

    So do its initials, an abbreviation in brackets, and a company's first word. A name of which
    the table has several facts means itself.
    """

    def antecedents(self, text: Text, found: Found, named: Links, table: Table) -> np.ndarray:
        start, end = found.start, _without_endings(text, found.start, found.end)
        words, flags = text.per_word(table.naming.of_words), text.per_word(_flags)[text.tokens]
        first, last = words[text.tokens[start]], words[text.tokens[end - 1]]
        forms = np.stack([last[:, 0], first[:, 0] * last[:, 1] + last[:, 0]], 1)
        proper = _proper(text, start, end)
        forms = np.column_stack([forms, first[:, 0] * (end < found.end)]) * proper[:, None]
        # Initials are asked for only by a word in capitals, and under no stemmer.
        acronym = (flags[start] & _ACRONYM > 0) & (end - start == 1)
        letters = [
            _acronyms(text.tokens, text.per_word(own), start, end)
            for own in (_first_letters, _first_capitals)
        ]
        forms = np.column_stack([forms, *(-own for own in letters)])
        asked, documents = -PLAIN.of_spans(text, start, end), text.document_of(start)
        given = np.concatenate([row_keys(documents, -own) for own in letters])
        asked = np.where(acronym & np.isin(row_keys(documents, asked), given), asked, named.keys)
        dependent = (flags[start] & _CAPITAL > 0) & (table.popularity[named.entities] <= 1)
        ending_at = np.full(len(text.tokens) + 1, len(found))
        np.minimum.at(ending_at, found.end, named.full)
        before, initials = ending_at[start - 1], text.per_word(_initials)[text.tokens[start]]
        bracketed = (flags[start - 1] & _BRACKET > 0) & (flags[start] & _ACRONYM > 0)
        bracketed &= (np.append(initials, -1)[before] == initials) & (end - start <= 3)
        return _antecedents(
            documents,
            np.stack([start, found.end], 1),
            named.keys,
            asked,
            forms,
            dependent,
            np.where(bracketed & (before < named.full), before, -1),
        )
