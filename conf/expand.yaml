defaults:
  - run
  - documents
  - shards
  - _self_

docs: ???           # a file, a folder or a glob
seeds: null         # a table of class, entity
verdicts: null      # class, entity, verdict (right or wrong), as added to entities.csv
patterns: null      # instead of seeds: a patterns.csv to apply

ranking: smoothed   # or paper
names: auto         # capitalised, or any (lower-case terms); auto looks at the seeds in the text
language: null      # picks the stop list; by default the text's own
stop_words: null    # a file of your own stop words
cache: null         # where indexes are kept; by default the user's cache folder
size: null          # new names for each class; by default the seeds set the cut
seed_recall: 0.77   # cut each list where this share of its seeds would be found again
rounds: null        # 4, or 1 for ranking=paper
held_out: 0.25      # share of seeds hidden to estimate quality; 0 skips the estimate

# Automata
context: both       # left, right or both
window: 3           # W: context words
triggers: 500       # for each class and side
pruning: 0.3        # k

# ranking=paper
slot_length: 5
eta_pattern: 10     # distinct seeds that a pattern must extract
eta_entity: 2       # score that makes a name a seed in the next round

hydra:
  help:
    header: "dsie expand docs=PATH seeds=FILE: grow lists of names from a few examples. See docs/entities.md."
