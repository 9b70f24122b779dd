"""Corpus passes under `torchrun`: the first rank reads the shards, and all ranks work on them."""

import io
import os
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from functools import partial
from itertools import cycle
from typing import Any

import cloudpickle
import torch
import torch.distributed as dist

from dsie_torch.errors import InputError, require
from dsie_torch.shards.mapping import sharing
from dsie_torch.training.ranks import join_ranks, under_torchrun


def _packed(value: Any) -> torch.Tensor:
    stream = io.BytesIO()
    torch.save(value, stream, cloudpickle, cloudpickle.DEFAULT_PROTOCOL)
    return torch.frombuffer(stream.getbuffer(), dtype=torch.uint8)


def _send(message: torch.Tensor, rank: int) -> None:
    dist.send(torch.tensor([len(message)]), rank)
    dist.send(message, rank)


def _on_own_gpu(storage: Any, place: str) -> Any:
    return storage.cuda() if place.startswith("cuda") else None


def _received(rank: int) -> Any:
    dist.recv(size := torch.zeros(1, dtype=torch.int64), rank)
    dist.recv(message := torch.empty(int(size), dtype=torch.uint8), rank)
    return torch.load(io.BytesIO(message.numpy().data), _on_own_gpu, weights_only=False)


def _serve() -> None:
    """A message is a function with its context, or a list of one shard. None ends it."""
    while (message := _received(0)) is not None:
        if isinstance(message, partial):
            job = message
            continue
        try:
            answer = job(*message)
        except InputError as error:  # the first rank words it. Anything else ends the run here
            answer = error
        _send(_packed(answer), 0)


class _Peer(ThreadPoolExecutor):
    """A thread that waits for another rank, while the first works on shards of its own."""

    def __init__(self, rank: int) -> None:
        super().__init__(1)
        self._rank, self._job = rank, torch.empty(0)

    def ask(self, job: torch.Tensor, shard: Any) -> Any:
        if job is not self._job:
            _send(job, self._rank)
            self._job = job
        _send(_packed([shard]), self._rank)
        if isinstance(answer := _received(self._rank), InputError):
            raise answer
        return answer

    def dismiss(self) -> None:
        self.shutdown(cancel_futures=True)
        _send(_packed(None), self._rank)


class _RankPool:
    def __init__(self, peers: list[_Peer], function: Callable[..., Any], context: Any) -> None:
        self.size, self._turns = 1 + len(peers), cycle([None, *peers])
        self._job = partial(function, context)
        self._sent = _packed(self._job)

    def submit(self, shard: Any) -> Callable[[], Any]:
        if peer := next(self._turns):
            return peer.submit(peer.ask, self._sent, shard).result
        return partial(self._job, shard)

    def result(self, ticket: Callable[[], Any]) -> Any:
        return ticket()

    def close(self) -> None:
        """The ranks stay for the next pass."""


@contextmanager
def shared_passes(device: str | None = None) -> Iterator[bool]:
    """True on the first rank, whose passes the others share. They get False once it has left.

    Unless `device` is "cpu", each rank takes one of its machine's GPUs, if there are any.
    """
    require(
        device in (None, "cpu", "cuda") or not under_torchrun(),
        f"under torchrun trainer.device is cpu or cuda (each rank takes a GPU), not {device}",
    )
    with join_ranks() as ranks, ExitStack() as stack:  # shards are bytes, so gloo carries them
        if ranks.size > 1 and device != "cpu" and torch.cuda.is_available():
            torch.cuda.set_device(int(os.environ["LOCAL_RANK"]) % torch.cuda.device_count())
        if not ranks.first:
            _serve()
        elif peers := [*map(_Peer, range(1, ranks.size))]:
            stack.callback(sharing.reset, sharing.set(partial(_RankPool, peers)))
            for peer in peers:
                stack.callback(peer.dismiss)
        yield ranks.first
