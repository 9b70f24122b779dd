"""The workers of a Dask cluster. They need this package installed, and no shared disk."""

import logging
import threading
import uuid
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Any

import cloudpickle

from dsie_torch.errors import InputError

try:
    from distributed import Client, Future, KilledWorker, WorkerPlugin, get_worker
except ImportError as error:
    raise InputError('cluster= needs Dask: pip install "dask[distributed]"') from error


class _Job(WorkerPlugin):
    """The scheduler hands this to each worker once, even to those that join later."""

    def __init__(self, function: Callable[..., Any], context: Any) -> None:
        self._sent = cloudpickle.dumps((function, context))
        self._copies: dict[int, Any] = {}  # one for each thread, since a context may keep caches

    def run(self, shard: Any) -> Any:
        thread = threading.get_ident()
        if thread not in self._copies:
            self._copies[thread] = cloudpickle.loads(self._sent)
        function, context = self._copies[thread]
        return function(context, shard)


def _run(name: str, shard: Any) -> Any:
    job: Any = get_worker().plugins[name]
    return job.run(shard)


class ClusterPool:
    def __init__(self, function: Callable[..., Any], context: Any, address: str) -> None:
        self._name = f"dsie-{uuid.uuid4().hex}"
        try:
            self._client = Client(address, set_as_default=False)
        except (OSError, ValueError) as error:
            raise InputError(f"cluster={address}: no Dask scheduler answers ({error})") from error
        try:
            self._client.register_plugin(_Job(function, context), name=self._name)
        except BaseException:
            self.close()
            raise
        if not self._client.nthreads():
            logging.getLogger(__name__).warning("%s has no workers yet: waiting for one", address)

    @property
    def size(self) -> int:
        return max(sum(self._client.nthreads().values()), 1)

    def submit(self, shard: Any) -> Future:
        # Inside a partial, Dask does not search the shard for tasks of its own.
        key = f"dsie-{uuid.uuid4().hex}"
        return self._client.submit(partial(_run, self._name, shard), key=key)

    def result(self, ticket: Future) -> Any:
        try:
            return ticket.result()
        except KilledWorker as error:
            raise InputError(
                "the cluster's workers keep dying on the same text: give them more memory"
            ) from error

    def close(self) -> None:
        with self._client, suppress(ValueError):  # it was never registered
            self._client.unregister_worker_plugin(self._name)
