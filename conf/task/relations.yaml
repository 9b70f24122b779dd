# @package _global_
data:
  task: relations
