defaults:
  - run
  - _self_

model_dir: ???
data:
  test: ???
trainer:
  device: cpu  # for a model with an encoder

hydra:
  help:
    header: |
      Measure a saved model. The test file's format decides the protocol.

        dsie evaluate model_dir=runs/first/model data.test=test.jsonl
