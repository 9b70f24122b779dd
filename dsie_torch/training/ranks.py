"""The processes that `torchrun` starts: who holds which bags, and how they exchange tensors."""

import importlib
import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import timedelta

import numpy as np
import torch
import torch.distributed as dist

from dsie_torch.data.bags import Bags
from dsie_torch.errors import require

_PATIENCE = timedelta(hours=6)  # a rank waits this long while another prepares the data


def _no_rows(weight: torch.Tensor) -> torch.Tensor:
    rows = weight.new_empty((1, 0), dtype=torch.int64), weight.detach()[:0]
    return torch.sparse_coo_tensor(*rows, weight.shape, check_invariants=False)


@dataclass(frozen=True)
class Ranks:
    """One of `size` processes in the default process group. All must make the same calls."""

    rank: int = 0
    size: int = 1
    device: str = "cpu"  # where the backend wants its tensors

    @property
    def first(self) -> bool:
        return self.rank == 0

    def share(self, bags: Bags) -> slice:
        """Neighbouring bags, so that a rank reads only its own part of mapped arrays."""
        require(len(bags) >= self.size, f"{self.size} ranks need as many bags, not {len(bags)}")
        places = np.arange(self.size + 1)
        cuts = np.searchsorted(bags.offsets, places * bags.offsets[-1] // self.size)
        cuts = np.maximum.accumulate(cuts - places).clip(max=len(bags) - self.size) + places
        end = len(bags) if self.rank == self.size - 1 else int(cuts[self.rank + 1])
        return slice(int(cuts[self.rank]), end)

    def gather(self, tensor: torch.Tensor) -> torch.Tensor:
        """Every rank's tensor, joined along the first axis, where their lengths may differ."""
        if self.size == 1:
            return tensor
        lengths = torch.zeros(self.size, dtype=torch.int64)
        lengths[self.rank] = len(tensor)
        counts = self.sum(lengths).tolist()
        joined = tensor.new_empty((sum(counts), *tensor.shape[1:]), device=self.device)
        if len(joined):  # `all_gather` is slower, and wants equal lengths
            copies = torch.cat([tensor.to(self.device)] * self.size).contiguous()
            dist.all_to_all_single(joined, copies, counts, [len(tensor)] * self.size)
        return joined.to(tensor.device)

    def sum(self, tensor: torch.Tensor) -> torch.Tensor:
        """The sum over all ranks, sparse if `tensor` is."""
        if self.size == 1:
            return tensor
        if tensor.is_sparse:  # NCCL cannot reduce these
            tensor = tensor.coalesce()
            indices, values = self.gather(tensor.indices().T).T, self.gather(tensor.values())
            return torch.sparse_coo_tensor(indices, values, tensor.shape, check_invariants=False)
        total = tensor.to(self.device, copy=True)
        dist.all_reduce(total)
        return total.to(tensor.device)

    def sum_gradients(self, weights: list[torch.Tensor]) -> None:
        """In place. A rank may have had no bag, or no use for some weight."""
        if self.size == 1:
            return
        own = [(w.grad is not None, w.grad is not None and w.grad.is_sparse) for w in weights]
        for weight, (used, sparse) in zip(
            weights, self.sum(torch.tensor(own).long()).tolist(), strict=True
        ):
            if used:
                if (grad := weight.grad) is None:
                    grad = _no_rows(weight) if sparse else torch.zeros_like(weight)
                weight.grad = self.sum(grad)

    def from_first(self, message: bytes) -> bytes:
        """The first rank's message, on every rank."""
        own = np.frombuffer(bytearray(message if self.first else b""), np.uint8)
        return self.gather(torch.from_numpy(own)).numpy().tobytes()

    def copy_first(self, tensors: Iterable[torch.Tensor]) -> None:
        """Give each tensor, in place, the first rank's values."""
        self.copy_from(0, tensors)

    def copy_from(self, source: int, tensors: Iterable[torch.Tensor]) -> None:
        for tensor in tensors if self.size > 1 else ():
            held = tensor.detach().to(self.device).contiguous()
            dist.broadcast(held, source)
            tensor.detach().copy_(held)


ALONE = Ranks()


def under_torchrun() -> bool:
    return "TORCHELASTIC_RUN_ID" in os.environ and os.environ["WORLD_SIZE"] != "1"


@contextmanager
def join_ranks(device: str | None = None) -> Iterator[Ranks]:
    """Under `torchrun`, meet the other processes: by NCCL for "cuda", else by gloo."""
    if not under_torchrun():
        yield ALONE
        return
    device = device or "cpu"
    require(
        device in ("cpu", "cuda"),
        f"under torchrun trainer.device is cpu or cuda (each rank takes a GPU), not {device}",
    )
    if device == "cuda":
        own, gpus = int(os.environ["LOCAL_RANK"]), torch.cuda.device_count()
        require(own < gpus, f"trainer.device=cuda needs a GPU for each rank, and there are {gpus}")
        torch.cuda.set_device(own)
    store, rank, size = next(dist.rendezvous("env://", timeout=_PATIENCE))
    if os.environ["GROUP_WORLD_SIZE"] == "1":  # each machine counts restarts for itself
        # After a restart, torchrun's store still holds the addresses of the ranks that died.
        store = dist.PrefixStore(os.environ["TORCHELASTIC_RESTART_COUNT"], store)
    # An optimiser imports this. After the group starts it would keep the group alive, whose threads
    # could then abort the process as it exits.
    importlib.import_module("torch.distributed.nn")
    backend = "nccl" if device == "cuda" else "gloo"
    dist.init_process_group(backend, timeout=_PATIENCE, world_size=size, rank=rank, store=store)
    try:
        yield Ranks(rank, size, device)
    finally:
        dist.destroy_process_group()
