"""What all of a candidate's occurrences say about it, as sparse matrices with a row a name."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
from scipy import sparse

from dsie_torch.cpi.candidates import Candidates, Mentions, find_candidates
from dsie_torch.cpi.corpus import EDGE, TextIndex, load_arrays, save_arrays
from dsie_torch.cpi.counting import positions_in
from dsie_torch.cpi.lexicon import CAPITAL, COMMON, STOP, WORD, word_flags
from dsie_torch.cpi.patterns import context_keys
from dsie_torch.io.cache import cached_folder, digest_of
from dsie_torch.keys import KeyTable, first_positions, row_keys, span_keys, string_keys
from dsie_torch.numerics import embed, ppmi, tf_idf, unit_rows
from dsie_torch.ragged import offsets_of, row_of_each
from dsie_torch.text.names import word_keys

# Columns come in views, and ranking weighs each view as a whole. The first three hold patterns,
# given here by how many words they have to the left and right of the slot.
CONTEXT_VIEWS = {
    "left": ((1, 0), (2, 0), (3, 0)),
    "right": ((0, 1), (0, 2), (0, 3)),
    "both": ((1, 1),),
}
SPELLING_VIEWS = ("first word", "last word", "words", "shape")
VIEWS = (*CONTEXT_VIEWS, *SPELLING_VIEWS)
_MOST_MENTIONS = 400  # of one name: more would add time and no evidence
_TOPIC_WINDOW, _TOPIC_MENTIONS = 8, 5
_DIMENSIONS, _SPARE, _FEWEST_FITTED = 64, 16, 300


class Columns(NamedTuple):
    keys: np.ndarray
    views: np.ndarray  # index into VIEWS
    votes: np.ndarray  # the sum of each column's votes
    examples: np.ndarray  # for a pattern [columns, (mention, left words, right words)]


class Clues(NamedTuple):
    """The patterns that each name fills and the ways it is spelled, in CSR form."""

    offsets: np.ndarray  # a row for each name and view
    columns: np.ndarray
    weights: np.ndarray  # a clue's share of what its view says about the name
    votes: np.ndarray  # how much the name's class says about the clue


def _shape(word: str) -> str:
    if not word[0].isalnum():
        return word
    digits = "0" * any(map(str.isdigit, word))
    if word == word.lower():
        return "x" + digits
    return ("X" if len(word) == 1 else "XX" if word.isupper() else "Xx") + digits


def spelling_clues(
    words: Sequence[str], ids: np.ndarray, offsets: np.ndarray, common: np.ndarray, thin: bool
) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """For each spelling view, names and clue keys. `common` holds the keys of common words."""
    keys = word_keys(words)
    shapes = row_keys(string_keys([_shape(word) for word in words]), np.isin(keys, common))
    lengths = np.diff(offsets)
    named, long = np.flatnonzero(lengths), np.flatnonzero(lengths > 1)
    last, shaped = ids[offsets[named + 1] - 1], named if thin else long
    ends = [keys[last]]
    for size in (1, 2, 3, 4) if thin else (3,):
        endings = word_keys([word[-size:] for word in words])[last]
        ends.append(row_keys(endings, size, thin & (lengths[named] > 1)))
    views = (
        (long, keys[ids[offsets[long]]]),
        (np.tile(named, len(ends)), np.concatenate(ends)),
        (row_of_each(offsets), keys[ids]),
        (shaped, span_keys(shapes[ids], offsets[shaped], offsets[shaped + 1])),
    )
    for view, (names, clues) in enumerate(views):
        yield names, row_keys(clues, view)


def _with_short_forms(corpus: TextIndex, flags: np.ndarray, found: Mentions) -> Mentions:
    """Credit a full name with its first or last word alone, if that rarely occurs without it."""
    starts, ends, names = found
    documents = corpus.document_of(starts)
    short, full = np.flatnonzero(ends - starts == 1), np.flatnonzero(ends - starts > 1)
    table = KeyTable()
    edges = np.concatenate([ends[full] - 1, starts[full]])
    owners = np.tile(full, 2)
    owners = owners[first_positions(table.add(row_keys(documents[owners], corpus.tokens[edges])))]
    owner = table.find(row_keys(documents[short], corpus.tokens[starts[short]]))
    share = np.bincount(names[short], owner >= 0)[names[short]] / np.bincount(names)[names[short]]
    linked = (owner >= 0) & (share > 0.6) & (flags[corpus.tokens[starts[short]]] & COMMON == 0)
    extra = (starts[short[linked]], ends[short[linked]], names[owners[owner[linked]]])
    return Mentions(*map(np.concatenate, zip(found, extra, strict=True)))


def _sample(found: Mentions) -> Mentions:
    luck = np.random.default_rng(0).random(len(found.names), np.float32)
    kept = luck * np.bincount(found.names)[found.names] < _MOST_MENTIONS
    kept[first_positions(found.names)] = True
    return Mentions(*(array[kept] for array in found))


def _count(
    names: np.ndarray, keys: np.ndarray, size: int, fewest_names: int
) -> tuple[sparse.csr_array, np.ndarray]:
    """Counts [names, distinct keys], and where each column's key first occurs. 0 is no key."""
    ids = KeyTable().add(keys)
    first = first_positions(ids)
    counts = sparse.csr_array((np.ones(len(ids), np.float32), (names, ids)), (size, len(first)))
    shared = np.flatnonzero((np.bincount(counts.indices) >= fewest_names) & (keys[first] != 0))
    return counts[:, shared], first[shared]


def _profiles(counts: sparse.csr_array) -> sparse.csr_array:
    return unit_rows(ppmi(counts, prior=0.5), slack=10)


def _topics(corpus: TextIndex, flags: np.ndarray, seen: Mentions, size: int) -> sparse.csr_array:
    """Counts of the content words near each name that is frequent enough to have a topic."""
    often = np.bincount(seen.names)[seen.names] >= _TOPIC_MENTIONS
    starts, ends, names = (array[often] for array in seen)
    forms = KeyTable().add(corpus.form_keys)
    counts = sparse.csr_array((size, len(forms)), dtype=np.float32)
    for step in range(_TOPIC_WINDOW):
        words = corpus.tokens.take([starts - 1 - step, ends + step], mode="clip").ravel()
        content = flags[words] & (WORD | STOP) == WORD
        places = (np.tile(names, 2)[content], forms[words[content]])
        counts += sparse.csr_array((np.ones(content.sum(), np.float32), places), counts.shape)
    return counts


def _peers(corpus: TextIndex, found: Mentions, size: int) -> sparse.csr_array:
    """Names listed together. Pairs meet in both orders across a listing word, such as `and`."""
    after = np.searchsorted(found.starts, found.ends).clip(max=len(found.starts) - 1)
    gaps = found.starts[after] - found.ends
    between = corpus.tokens[found.starts[after] - 1]
    comma = np.array([word == "," for word in corpus.words])[corpus.tokens[found.ends]]
    at = np.flatnonzero((gaps == 1 + comma) | (gaps == 1))
    at = at[(between[at] != EDGE) & (found.names[at] != found.names[after[at]])]
    words, first, second = between[at], found.names[at], found.names[after[at]]
    forwards = row_keys(row_keys(first, second), words)
    once = first_positions(KeyTable().add(forwards))
    both_ways = KeyTable(forwards).find(row_keys(row_keys(second, first), words)[once]) >= 0
    uses = np.bincount(words[once])
    rates = np.bincount(words[once], both_ways) / (uses + 20) * (uses >= 0.01 * uses.max(initial=0))
    linked = np.zeros(len(gaps), bool)
    linked[at] = rates[words] > 0.6 * rates.max(initial=0)
    commas = at[comma[at] & (gaps[at] == 1)]
    linked[commas] |= np.isin(after[commas], commas) | linked[after[commas]]
    pairs = (found.names[linked], found.names[after[linked]])
    links = sparse.csr_array((np.ones(linked.sum(), np.float32), pairs), (size, size))
    return (links + links.T).sign().tocsr()


def _write(
    corpus: TextIndex, stop_words: frozenset[str], capitalised: bool, thin: bool, folder: Path
) -> None:
    flags = word_flags(corpus, stop_words)
    candidates, found = find_candidates(corpus, flags, capitalised)
    size = len(candidates.keys)

    def save(name: str, matrix: sparse.csr_array) -> None:
        index = np.int32 if matrix.nnz < 2**31 else np.int64
        parts = (matrix.data.astype("f"), matrix.indices.astype(index), matrix.indptr.astype(index))
        save_arrays(folder, name, (*parts, np.array(matrix.shape)))

    save("peers", _peers(corpus, found, size))
    seen = _sample(_with_short_forms(corpus, flags, found) if capitalised else found)
    del found
    save("topics", _profiles(_topics(corpus, flags, seen, size)))

    blocks, keys, examples = [], [], []
    # Few contexts recur in a thin text, unless all the names in them count as one word.
    proper = thin & capitalised & (flags & (CAPITAL | COMMON) == CAPITAL)
    around = (corpus.tokens, np.where(proper, 1, corpus.form_keys), seen.starts, seen.ends)
    for shapes in CONTEXT_VIEWS.values():
        clues = np.concatenate([context_keys(*around, *shape) for shape in shapes])
        counts, first = _count(np.tile(seen.names, len(shapes)), clues, size, fewest_names=2)
        shape, mention = np.divmod(first, max(len(seen.names), 1))
        blocks.append(counts)
        keys.append(clues[first])
        examples.append(np.column_stack([mention, np.array(shapes)[shape]]))
    profiles = _profiles(sparse.hstack(blocks, format="csr"))
    save("profiles", profiles)
    common = corpus.name_keys[flags & COMMON != 0]
    places, _ = positions_in(candidates.starts, candidates.ends)
    offsets = offsets_of(candidates.ends - candidates.starts)
    for names, clues in spelling_clues(corpus.words, corpus.tokens[places], offsets, common, thin):
        counts, first = _count(names, clues, size, fewest_names=1)
        blocks.append(counts)
        keys.append(clues[first])
    if thin:
        spellings = tf_idf(sparse.hstack(blocks[len(CONTEXT_VIEWS) :], format="csr"), 2)
        profiles = sparse.hstack([profiles, 0.7 * spellings], format="csr")
    profiles = profiles[:, np.flatnonzero(np.bincount(profiles.indices) >= 4)]
    mention_counts = np.bincount(seen.names)
    often = np.flatnonzero(mention_counts >= 3)
    vectors = embed(profiles, _DIMENSIONS, _SPARE, often if len(often) >= _FEWEST_FITTED else None)
    save_arrays(folder, "vectors", (vectors, mention_counts))
    del profiles, vectors

    # Repeats of one context count less than different ones, and one occurrence counts half.
    damping = [len(shapes) for shapes in CONTEXT_VIEWS.values()] + [0] * len(SPELLING_VIEWS)
    matrix = sparse.hstack(blocks, format="csr").sorted_indices()
    views = np.repeat(np.arange(len(VIEWS), dtype=np.int8), list(map(len, keys)))
    cells = row_of_each(matrix.indptr) * len(VIEWS) + views[matrix.indices]
    amounts, unseen = matrix.data**0.7, np.array(damping)[views[matrix.indices]]
    totals = np.bincount(cells, amounts)[cells]
    weights = (amounts / (totals + unseen)).astype(np.float32)
    votes = np.where(unseen, np.sqrt(amounts * unseen / totals).clip(max=1), 1).astype(np.float32)
    sums = np.bincount(matrix.indices, votes, len(views)).astype(np.float32)
    rows = offsets_of(np.bincount(cells, minlength=size * len(VIEWS)))
    save_arrays(folder, "clues", (rows, matrix.indices.astype(np.int32), weights, votes))
    save_arrays(folder, "columns", (np.concatenate(keys), views, sums, np.concatenate(examples)))
    save_arrays(folder, "candidates", candidates)
    save_arrays(folder, "mentions", seen)
    save_arrays(folder, "common", (common,))


class Evidence:
    """Built on first use for a corpus, a stop list and a kind of name; memory-mapped after."""

    def __init__(self, corpus: TextIndex, stop_words: frozenset[str], capitalised: bool) -> None:
        # Most names have few mentions, or are pieces of others.
        self.thin = not capitalised or not corpus.is_ample
        folder = cached_folder(
            corpus.folder / digest_of([sorted(stop_words), capitalised]),
            lambda draft: _write(corpus, stop_words, capitalised, self.thin, draft),
        )

        def matrix(name: str) -> sparse.csr_array:
            *parts, shape = load_arrays(folder, name)
            return sparse.csr_array(tuple(parts), tuple(shape))

        self.candidates = Candidates(*load_arrays(folder, "candidates"))
        self.mentions = Mentions(*load_arrays(folder, "mentions"))  # a sample, with short forms
        self.clues = Clues(*load_arrays(folder, "clues"))
        self.columns = Columns(*load_arrays(folder, "columns"))
        self.vectors, self.mention_counts = load_arrays(folder, "vectors")
        [self.common_words] = load_arrays(folder, "common")
        self.profiles, self.topics, self.peers = map(matrix, ("profiles", "topics", "peers"))
