# What every command that writes a folder shares.
defaults:
  - command
  - _self_

out: runs/${now:%Y%m%d-%H%M%S-%f}
overwrite: false
seed: 0

hydra:
  sweep:
    dir: ${out}
    subdir: ${hydra.job.num}
