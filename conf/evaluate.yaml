defaults:
  - run
  - files
  - scorer: default  # or custom, to name the class of a model of your own
  - _self_

model_dir: ???
data:
  test: ???
trainer:
  device: cpu

hydra:
  searchpath: [pkg://dsie_torch.cli.groups]
  help:
    header: |
      Measure a saved model. The test file's format decides the protocol.

        dsie evaluate model_dir=runs/first/model data.test=test.jsonl
