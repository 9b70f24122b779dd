# @package _global_
# Logistic regression, in which each sentence takes all the facts of its pair (Mintz et al. 2009).
model:
  name: mintz
  learning_rate: 0.1
  dropout: 0.5

trainer:
  epochs: 3
