"""Corpus passes as one function for each shard, run here, on processes, ranks or Dask."""

from dsie_torch.shards.mapping import AUTOMATIC, Workers, map_shards

__all__ = ["AUTOMATIC", "Workers", "map_shards"]
