# Riedel et al. (2010), as released by OpenNRE. Downloaded on first use.
defaults:
  - default
  - _self_

base_url: https://thunlp.oss-cn-qingdao.aliyuncs.com/opennre/benchmark
train: ${.base_url}/nyt10/nyt10_train.txt
test: ${.base_url}/nyt10/nyt10_test.txt
