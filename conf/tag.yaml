defaults:
  - run
  - documents
  - shards
  - _self_

train: null         # a CoNLL file to train on
model_dir: null     # or a saved tagger
test: null          # a CoNLL file to measure on
docs: null          # raw text to tag: a file, a folder or a glob. With no train=, also to learn from

lists: null         # a table of class, entity, such as a dictionary, or entities.csv from dsie expand
train_tokens: null  # train on the first sentences that reach this many tokens
types: null         # train and measure on these types only, as in types=[LOC,PER]
iterations: 60
l1: 0.0
l2: 0.3

hydra:
  help:
    header: "dsie tag train=FILE test=FILE, docs=PATH lists=FILE, or model_dir=DIR docs=PATH: a named-entity tagger. See docs/entities.md."
