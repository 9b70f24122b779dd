_target_: hydra_plugins.dsie_cores.CoreLauncher
n_jobs: -1  # at a time; -1 is one for each core
