"""Run a function over a stream of shards, and give its results in order."""

import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing
from contextvars import ContextVar
from dataclasses import dataclass
from itertools import chain
from typing import Any, Protocol

from dsie_torch.errors import require

_PATIENCE = 3.0  # seconds of work that repay starting processes
_MOST_PROCESSES = 8  # by default: one reader cannot feed more


@dataclass(frozen=True)
class Workers:
    """Where shards run. By default a pass starts here, and moves to processes if it lasts."""

    workers: int | None = None  # local processes; 1 keeps everything in this one
    cluster: str | None = None  # or the address of a Dask scheduler

    def __post_init__(self) -> None:
        count = self.workers
        require(count is None or 1 <= count <= 256, f"workers={count}: it must be from 1 to 256")
        require(not (count and self.cluster), "give either workers=N or cluster=ADDRESS")

    @property
    def are_local(self) -> bool:
        """Whether they see this machine's files."""
        return not self.cluster and not sharing.get()


AUTOMATIC = Workers()


class _Pool(Protocol):
    @property
    def size(self) -> int: ...
    def submit(self, shard: Any) -> Any: ...
    def result(self, ticket: Any) -> Any: ...
    def close(self) -> None: ...


# What makes a pool of the ranks from a function and its context, while others serve this one.
sharing = ContextVar[Callable[..., _Pool] | None]("sharing", default=None)


def _in_order(pool: _Pool, shards: Iterable[Any]) -> Iterator[Any]:
    tickets: deque[Any] = deque()
    with closing(pool):
        for shard in shards:
            tickets.append(pool.submit(shard))
            if len(tickets) > 2 * pool.size:
                yield pool.result(tickets.popleft())
        while tickets:
            yield pool.result(tickets.popleft())


def map_shards[Context, Shard, Result](
    function: Callable[[Context, Shard], Result],
    context: Context,
    shards: Iterable[Shard],
    workers: Workers = AUTOMATIC,
) -> Iterator[Result]:
    """`function(context, shard)` for each shard, reading about two shards ahead for each worker.

    Each worker gets a copy of `context` once. It may keep caches there, but a result must not
    depend on them: a shard runs again elsewhere if its worker dies.

    >>> list(map_shards(pow, 2, range(4)))
    [1, 2, 4, 8]
    """
    if workers == AUTOMATIC and (ranks := sharing.get()):
        yield from _in_order(ranks(function, context), shards)
        return
    if workers.cluster:
        from dsie_torch.shards.cluster import ClusterPool

        yield from _in_order(ClusterPool(function, context, workers.cluster), shards)
        return
    from dsie_torch.shards.processes import ProcessPool, are_waiting, cpu_count

    count, spent = workers.workers or min(cpu_count(), _MOST_PROCESSES), 0.0
    shards = iter(shards)
    for number, shard in enumerate(shards):
        if count > 1 and (workers.workers or spent > _PATIENCE or are_waiting(count)):
            yield from _in_order(ProcessPool(function, context, count), chain([shard], shards))
            return
        start = time.perf_counter()
        result = function(context, shard)
        spent += (time.perf_counter() - start) * (number > 0)  # the first may compile kernels
        yield result
