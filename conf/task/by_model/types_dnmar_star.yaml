# @package _global_
# Side information has removed the listed types that the text does not mean, so the rest are firm.
model:
  alpha_MIT: 1000
  alpha_MID: 100
