defaults:
  - run
  - documents
  - data: default
  - side_info: none
  - inference: local_search
  - trainer: default
  - model: dnmar_auto
  - scorer: default   # which is sparse
  - task: relations
  - optional task/by_model: ${task}_${model}
  - _self_
  - override hydra/launcher: cores

# A folder that keeps prepared data between runs. The jobs of one sweep share it anyway.
cache: null
# Go on with the run in out= from its last checkpoint; one that has ended is left as it is.
resume: false

hydra:
  searchpath: [pkg://dsie_torch.cli.groups]  # the groups above, with their defaults
  callbacks:
    sweep:
      _target_: dsie_torch.cli.sweep.SweepSummary
  help:
    header: |
      Train a relation extractor by distant supervision.

        dsie train model=dnmar data.train=train.jsonl data.test=test.jsonl
        dsie train -m model=dnmar model.alpha_MID=2,5,20
        dsie train task=types data.docs=tweets.txt data.facts=types.csv data.test=test.conll

      Groups:
        task=relations|types
        model=multir|dnmar|dnmar_star|dnmar_auto|xu13|mintz|mintz_star
        scorer=sparse|encoder|custom   (custom with scorer.target=MODULE.CLASS)
        inference=local_search|exact|astar
        side_info=none|popularity|alignment|both
        data=default|nyt10|nyt10m   (default with no data.train: a generated corpus)
