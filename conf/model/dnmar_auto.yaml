# @package _global_
# Marginal likelihood, with both penalties estimated from the data and calibrated scores.
defaults:
  - override /side_info: both

model:
  name: dnmar_auto
  learning_rate: 0.1
  dropout: 0.5
  rare_boost: 0.3  # log-odds that a relation gains for having 1/e as many facts
  rivalry: 0.4     # a relation loses this share of its gap to the sentence's best one

data:
  features: full

trainer:
  epochs: 3
