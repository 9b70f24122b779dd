# Gao et al. (2021), whose test set was labelled by people. Downloaded on first use.
defaults:
  - nyt10
  - _self_

train: ${.base_url}/nyt10m/nyt10m_train.txt
dev: ${.base_url}/nyt10m/nyt10m_val.txt
test: ${.base_url}/nyt10m/nyt10m_test.txt
