"""Small instance files, and a plain view of what a reader made of one."""

import json


def row(text, head, tail, relation="NA", **more):
    spans = {
        role: {"name": name, "pos": [text.index(name), text.index(name) + len(name)]}
        for role, name in (("h", head), ("t", tail))
    }
    return {"text": text, **spans, "relation": relation, **more}


def lines(*rows):
    return "".join(json.dumps(row, ensure_ascii=False) + "\n" for row in rows)


def spelled(corpus, mention):
    tokens = corpus.text.tokens[corpus.mentions.start[mention] : corpus.mentions.end[mention]]
    return " ".join(corpus.text.words[token] for token in tokens)


def instances(corpus):
    """(the head's tokens, the tail's tokens, the relations) of each instance."""
    relations = [[] for _ in range(len(corpus))]
    for instance, relation in corpus.labels:
        relations[instance].append(corpus.relations[relation])
    return [
        (spelled(corpus, head), spelled(corpus, tail), names)
        for head, tail, names in zip(corpus.heads, corpus.tails, relations, strict=True)
    ]
