defaults:
  - run
  - documents
  - shards
  - side_info: none
  - inference: local_search
  - trainer: default
  - scorer: default   # or network, sparse, encoder, custom
  - _self_
  - model: dnmar_auto
  - task: relations
  - optional task/by_model: ${task}_${model}

docs: ???           # a file, a folder or a glob
facts: null         # head, relation, tail; a wide table; a graph. For task=types: entity, type
aliases: null       # a table of entity, alias
lists: null         # more names with their classes, such as entities.csv from dsie expand
model_dir: null     # apply this saved model instead of training one
verdicts: null      # head, relation, tail, verdict (right or wrong), as the report downloads them
relations: null     # relation, phrase: examples such as "{head} bought {tail}."
previous: null      # the folder of an earlier run, to which these documents add
resume: false       # go on with the run in out= after a kill; one that has ended is left as it is

format: csv         # or tsv, parquet, jsonl; wide fills your table; ttl and neo4j add a graph
min_score: null     # the lowest score that is listed: 0.3 for relations, 0 for types
held_out: 0.1       # share of the table's pairs hidden to estimate quality; 0 skips the estimate
skim: null          # false reads every sentence; by default a large text is skimmed
language: null      # such as en or ru; by default the text tells
spacy: null         # a spaCy pipeline, such as en_core_web_sm
finder:             # a mention finder of your own, as MODULE.CLASS, and its arguments
  target: null
  settings: {}
linker:             # likewise
  target: null
  settings: {}

data:
  features: null    # context or full; null lets the model say

hydra:
  searchpath: [pkg://dsie_torch.cli.groups]  # the groups above, with their defaults
  help:
    header: |
      Find the facts that documents state and a table lacks.

        dsie extract docs=news/ facts=facts.csv out=runs/first
        dsie extract docs=more/ model_dir=runs/first/model
        dsie extract docs=news/ facts=facts.csv verdicts=verdicts.csv
        dsie extract task=types docs=news/ facts=types.csv
