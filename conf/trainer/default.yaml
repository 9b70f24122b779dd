epochs: 10
batch_size: 1024  # bags, at most
warmup_epochs: 2
device: cpu
checkpoint_seconds: 60  # at least this long between checkpoints, which follow an epoch
