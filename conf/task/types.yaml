# @package _global_
# Give each mention a type. data.facts is a dictionary of entity, type and, optionally, score.
defaults:
  - override /model: mintz_star

data:
  task: types
  features: context
  tune_shares: true  # let data.dev, if given, say how common each type is

side_info:
  prior: null  # use the name's usual type when predicting; null follows side_info.alignment
