# @package _global_
# Marginal likelihood, with both penalties estimated from the data and calibrated scores.
defaults:
  - override /side_info: popularity

model:
  name: dnmar_auto
  learning_rate: 0.1
  dropout: 0.4

data:
  features: full

trainer:
  epochs: 3
