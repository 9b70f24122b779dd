defaults:
  - command
  - files
  - scorer: default  # or custom, to name the class of a model of your own
  - _self_

model_dir: ???
input: ???
output: ???
overwrite: false  # replace earlier predictions at output=
explain: 0
trainer:
  device: cpu

hydra:
  searchpath: [pkg://dsie_torch.cli.groups]
  help:
    header: |
      Write a JSON line for each instance of a file, with the probability of every label.
      explain=5 adds the five strongest features behind each relation found.

        dsie predict model_dir=runs/first/model input=rows.jsonl output=scores.jsonl
