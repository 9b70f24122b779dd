defaults:
  - command
  - files
  - _self_

run: ???       # a folder that dsie extract wrote
labelled: ???  # documents with their facts, or a table of head, relation, tail

hydra:
  help:
    header: "dsie score run=DIR labelled=FILE: score a run's new facts. See docs/review.md."
