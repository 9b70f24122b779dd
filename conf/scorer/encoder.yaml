# @package _global_
# A network over a pretrained encoder's states. Needs pip install 'dsie_torch[encoder]'.
scorer:
  encoder: distilbert/distilbert-base-uncased  # a name on the Hugging Face Hub, or a folder
  layers: null  # how many of its layers to run; by default two thirds
  sparse_share: 0.4  # the sparse scorer's share of the final score; 0 for the encoder alone
  epochs: 3  # over the frozen states
  fine_tune: false  # then go on, changing the encoder too
  fine_tune_epochs: 1
  fine_tune_rate: 3.0e-5
  sentences_per_bag: null  # at most; by default 200 for relations and 1 for types
  keep_states: true  # in $DSIE_CACHE/states, for later runs

data:
  features: context  # the encoder reads the names, so the sparse scorer adds most by not doing so
