# Where passes over documents run.
workers: null       # local processes; by default up to 8, once a pass has lasted a few seconds
cluster: null       # or the address of a Dask scheduler
