defaults:
  - run
  - _self_

runs: ???
split: null  # dev or test; by default test, where the runs have it
resamples: 2000

hydra:
  help:
    header: |
      Compare finished runs on one test set: a table, a plot and paired significance tests.
      Runs that differ only in their seed count as one system. The first is the baseline.

        dsie compare runs=[runs/multir,runs/dnmar]
        dsie compare runs=runs/sweep
