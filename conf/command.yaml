# What every command shares. Hydra writes nothing itself, so a failed run leaves no folder.
defaults:
  - _self_
  - override hydra/job_logging: none
  - override hydra/hydra_logging: none

hydra:
  output_subdir: null
  job:
    chdir: false
  run:
    dir: .
  help:
    template: |
      ${hydra.help.header}
      Keys and their defaults (??? must be given):

      $CONFIG
