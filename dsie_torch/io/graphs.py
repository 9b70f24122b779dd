"""Facts from N-Triples and Turtle. A node is an id, and its labels are its names."""

import logging
import re
from collections import Counter, defaultdict
from typing import Any, NamedTuple
from urllib.parse import unquote

import pandas as pd

from dsie_torch.errors import InputError
from dsie_torch.io.decoding import format_of, whole_text
from dsie_torch.io.files import StrPath
from dsie_torch.io.tables import Rows

GRAPH_FORMATS = ".ttl", ".nt"
RDF, RDFS = "http://www.w3.org/1999/02/22-rdf-syntax-ns#", "http://www.w3.org/2000/01/rdf-schema#"
_SKOS, _OWL = "http://www.w3.org/2004/02/skos/core#", "http://www.w3.org/2002/07/owl#"
_SCHEMA = "http://schema.org/", "https://schema.org/"
_LABELS = (  # the best first
    f"{_SKOS}prefLabel",
    f"{RDFS}label",
    "http://xmlns.com/foaf/0.1/name",
    *(f"{schema}name" for schema in _SCHEMA),
    f"{_SKOS}altLabel",
    *(f"{schema}alternateName" for schema in _SCHEMA),
)
_NO_FACTS = RDF, RDFS, _OWL, *(f"{schema}description" for schema in _SCHEMA)


class Predicate(NamedTuple):
    iri: str
    literal: bool  # most of its objects are


def _triples(path: StrPath) -> list[tuple[Any, Any, Any]]:
    import rdflib

    text, graph = whole_text(path), rdflib.Graph()
    logger = logging.getLogger("rdflib.term")  # a traceback for each date that it cannot convert
    was, logger.disabled = logger.disabled, True
    try:
        # N-Triples are Turtle too, and that parser tells the line. It fetches nothing.
        graph.parse(data=text, format="turtle", publicID="http://dsie.invalid/")
    except MemoryError:
        raise
    except Exception as error:  # bad syntax raises errors of several kinds
        line = getattr(error, "lines", text.rstrip().count("\n")) + 1
        kind = "Turtle" if format_of(path) == ".ttl" else "N-Triples"
        raise InputError.at(path, line, f"not {kind}: {getattr(error, '_why', error)}") from error
    finally:
        logger.disabled = was
    return sorted(graph, key=lambda triple: [*map(str, triple)])  # its own order is by chance


def _local(iri: str) -> str:
    return unquote(re.split("[/#]" if "/" in iri else ":", iri.rstrip("/#"))[-1]) or iri


def read_graph(path: StrPath) -> tuple[Rows, pd.DataFrame, dict[str, Predicate]]:
    """The facts, the nodes' names as a table of aliases, and each relation's predicate."""
    from rdflib import BNode, Literal

    triples, notes = _triples(path), Counter[str]()
    ranked, said = defaultdict(list), set()
    for node, predicate, value in triples:
        if str(predicate) in _LABELS and isinstance(value, Literal) and value.strip():
            foreign = (value.language or "en").partition("-")[0] != "en"
            ranked[node].append((_LABELS.index(str(predicate)), foreign, value.strip()))
        elif str(predicate) == f"{RDF}subject":
            said.add(node)
    labels = {node: [label for *_, label in sorted(own)] for node, own in ranked.items()}

    def cell(node: Any) -> str:
        if isinstance(node, BNode):
            return labels.get(node, [""])[0]
        return str(node).strip()

    facts = []
    for triple in triples:
        if triple[0] in said:
            notes["triples about a statement"] += 1
        elif str(triple[1]) in _LABELS:
            continue
        elif str(triple[1]).startswith(_NO_FACTS):
            notes["triples of types, schema or descriptions"] += 1
        elif not all(map(cell, triple)):
            notes["triples with an empty value, or a blank node with no label"] += 1
        else:
            facts.append(triple)
    names = {one: labels.get(one, [_local(one)])[0] for _, one, _ in facts}
    uses = Counter(names.values())
    names = {one: name if uses[name] == 1 else str(one) for one, name in names.items()}
    literal: Counter[Any] = Counter()
    for _, predicate, value in facts:
        literal[predicate] += 1 if isinstance(value, Literal) else -1
    nodes = [
        *(one for triple in facts for one in triple[::2]),
        *(n for n in labels if n not in names),
    ]
    nodes = [one for one in dict.fromkeys(nodes) if not isinstance(one, Literal | BNode)]
    notes["nodes with no label, named after their IRI"] = sum(one not in labels for one in nodes)
    aliases = [
        (str(node), label)
        for node in nodes
        for label in labels.get(node) or [_local(node).replace("_", " ")]
    ]
    rows = [(cell(head), names[predicate], cell(tail)) for head, predicate, tail in facts]
    frame = pd.DataFrame(rows, columns=["head", "relation", "tail"], dtype=str)
    return (
        Rows(frame, dict(+notes), [*range(1, len(frame) + 1)]),
        pd.DataFrame(aliases, columns=["entity", "alias"], dtype=str),
        {name: Predicate(str(one), literal[one] > 0) for one, name in names.items()},
    )
