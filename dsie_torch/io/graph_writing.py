"""Facts as Turtle, with their provenance, and as the files of Neo4j's importer."""

import csv
import json
import re
from collections.abc import Callable, Iterator
from pathlib import Path
from urllib.parse import quote

import pandas as pd

from dsie_torch.io.graphs import RDF, RDFS, Predicate

NEO4J = "nodes.csv", "relationships.csv"
_IRI = re.compile(r"(?i)([a-z][\w+.-]*://|urn:|mailto:|tag:)\S+")
_NOT_IN_IRI = re.compile(r'[\0- <>"{}|^`\\]')
_EVIDENCE = "sentence", "source", "document"
_PREFIXES = {"rdf": RDF, "rdfs": RDFS, "dsie": "urn:dsie:"}


def _literal(text: str) -> str:
    return json.dumps(text, ensure_ascii=False)  # Turtle's escapes are JSON's


def _iri(name: str, kind: str) -> str:
    """The user's own where it is one."""
    if _IRI.fullmatch(name):
        return f"<{_NOT_IN_IRI.sub(lambda found: quote(found[0]), name)}>"
    return f"<urn:dsie:{kind}:{quote(name, safe='', errors='replace')}>"


def _turtle(facts: pd.DataFrame, predicate_of: Callable[[str], Predicate]) -> Iterator[str]:
    yield from (f"@prefix {name}: <{iri}> .\n" for name, iri in _PREFIXES.items())
    labelled = set()
    for row in facts.to_dict("records"):
        iri, literal = predicate_of(row["relation"])
        head, relation = _iri(row["head"], "entity"), _iri(iri, "relation")
        tail = _literal(row["tail_name"]) if literal else _iri(row["tail"], "entity")
        yield "\n"
        for node, column in ((head, "head_name"), (relation, "relation"), (tail, "tail_name")):
            if node[0] == "<" and node not in labelled:
                labelled.add(node)
                yield f"{node} rdfs:label {_literal(row[column])} .\n"
        yield f"{head} {relation} {tail} .\n"
        about = [f"rdf:subject {head}", f"rdf:predicate {relation}", f"rdf:object {tail}"]
        about += f"dsie:score {row['score']:.6f}", f"dsie:in_kb {str(row['in_kb']).lower()}"
        about += (f"dsie:{column} {_literal(row[column])}" for column in _EVIDENCE)
        yield " ;\n    ".join(["[] a rdf:Statement", *about]) + " .\n"


def write_turtle(facts: pd.DataFrame, predicate_of: Callable[[str], Predicate], path: Path) -> None:
    with path.open("w", encoding="utf-8", errors="replace", newline="") as stream:
        stream.writelines(_turtle(facts, predicate_of))


def write_neo4j(facts: pd.DataFrame, folder: Path) -> None:
    """These are for the importer, which would keep a spreadsheet's escape as part of a name."""
    ends = (
        facts[[role, f"{role}_name"]].set_axis(["id:ID", "name"], axis=1)
        for role in ("head", "tail")
    )
    nodes = pd.concat(ends).drop_duplicates("id:ID").assign(**{":LABEL": "Entity"})
    names = {"head": ":START_ID", "tail": ":END_ID", "relation": ":TYPE", "score": "score:float"}
    edges = facts[[*names, *_EVIDENCE]].rename(columns=names)
    edges["in_kb:boolean"] = facts["in_kb"].map({True: "true", False: "false"})
    for frame, name in zip((nodes, edges), NEO4J, strict=True):
        frame.to_csv(folder / name, index=False, errors="replace", quoting=csv.QUOTE_NONNUMERIC)
