defaults:
  - run
  - shards
  - side_info: none
  - inference: local_search
  - trainer: default
  - scorer: sparse
  - _self_
  - model: dnmar_auto
  - task: relations
  - optional task/by_model: ${task}_${model}

docs: ???           # a file, a folder or a glob
facts: null         # a table of head, relation, tail; for task=types, of entity, type
aliases: null       # a table of entity, alias
lists: null         # more names with their classes, such as entities.csv from dsie expand
model_dir: null     # apply this saved model instead of training one

format: csv         # or tsv, parquet, jsonl
perceptrons: 4      # DNMAR* models that give a second opinion; 0 leaves model= alone
held_out: 0.2       # share of the table's pairs hidden to estimate quality; 0 skips the estimate
language: en        # picks the stop list
spacy: null         # a spaCy pipeline, such as en_core_web_sm

data:
  features: null    # context or full; null lets the model say

hydra:
  searchpath: [pkg://dsie_torch.cli.groups]  # the groups above, with their defaults
  help:
    header: |
      Find the facts that documents state and a table lacks.

        dsie extract docs=news/ facts=facts.csv out=runs/first
        dsie extract docs=more/ model_dir=runs/first/model
        dsie extract task=types docs=news/ facts=types.csv
