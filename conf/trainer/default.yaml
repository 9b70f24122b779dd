epochs: 10
batch_size: 1024  # bags, at most
warmup_epochs: 2
device: cpu
