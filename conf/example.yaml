defaults:
  - run
  - _self_

out: example

hydra:
  help:
    header: "dsie example out=DIR: write generated documents and tables to try the commands on."
