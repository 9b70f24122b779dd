# @package _global_
# The penalties are base values, which side information scales.
defaults:
  - override /side_info: both

model:
  name: dnmar_star
  alpha_MIT: 1000
  alpha_MID: 1.5
