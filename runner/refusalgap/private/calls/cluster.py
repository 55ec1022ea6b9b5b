"""Spreads a backend's batches over a Ray cluster. Workers only answer; the driver alone writes the store."""

import logging
import queue
from collections.abc import Sequence
from typing import Any

from refusalgap.private.backends import Backend, Unavailable
from refusalgap.private.backends.messages import Outcome, Request

_RESTARTS = 5  # of one worker, before its model is stopped


class _Worker:
    """One copy of a model. Ray builds it again, from the same arguments, if its process dies."""

    def __init__(self, backend: Backend, revision: str | None) -> None:
        self.backend = backend
        self.problem = ""
        try:
            if backend.revision() != revision:
                self.problem = "A Ray worker has another revision of it than the driver. Give them the same."
        except Unavailable as problem:
            self.problem = f"On a Ray worker: {problem}"

    def complete(self, requests: Sequence[Request]) -> list[Outcome] | Unavailable:
        """The error is returned, since Ray would wrap a raised one in a traceback."""
        try:
            return Unavailable(self.problem) if self.problem else self.backend.complete(requests)
        except Unavailable as problem:
            return problem

    def close(self) -> None:
        self.backend.close()


class Cluster:
    """Calls are keyed by the backend, so a run on a cluster and a local one share their store."""

    def __init__(self, backend: Backend) -> None:
        self._backend = backend
        self._workers: list[Any] = []

    def start(self, revision: str | None) -> int:
        """Returns how many batches may be in flight. Raises Unavailable."""
        import ray

        if self._workers:
            return self._seats.qsize()
        replicas = self._count_replicas()
        # A server's limit on calls in flight holds for the whole cluster; weights take one batch each.
        seats = self._backend.concurrency if self._backend.is_server else replicas
        worker = ray.remote(_Worker).options(
            num_cpus=0,
            num_gpus=self._backend.endpoint.gpus,
            max_concurrency=seats,
            max_restarts=_RESTARTS,
            max_task_retries=_RESTARTS,
            scheduling_strategy="SPREAD",
        )
        self._backend.close()  # a connection cannot be pickled
        self._workers = [worker.remote(self._backend, revision) for _ in range(min(replicas, seats))]
        self._seats: queue.SimpleQueue[Any] = queue.SimpleQueue()
        for seat in range(seats):
            self._seats.put(self._workers[seat % len(self._workers)])
        return seats

    def complete(self, requests: Sequence[Request]) -> list[Outcome]:
        """As a backend's, on the next free worker."""
        import ray

        worker = self._seats.get()
        try:
            answer = ray.get(worker.complete.remote(requests))
        except ray.exceptions.RayError as error:
            raise Unavailable(f"A Ray worker keeps failing ({type(error).__name__}). See its logs.") from None
        finally:
            self._seats.put(worker)
        if isinstance(answer, Unavailable):
            raise answer
        return answer

    def close(self) -> None:
        """Ends the workers."""
        if self._workers:
            import ray

            workers, self._workers = self._workers, []
            ray.wait([worker.close.remote() for worker in workers], num_returns=len(workers), timeout=10)
            for worker in workers:
                ray.kill(worker)
        self._backend.close()

    def _count_replicas(self) -> int:
        """Joins the cluster in RAY_ADDRESS or on this machine, or else starts one here."""
        import ray

        if not ray.is_initialized():
            try:
                ray.init(include_dashboard=False, log_to_driver=False, logging_level=logging.ERROR)
            except ConnectionError:
                raise Unavailable("The Ray cluster does not answer. Check RAY_ADDRESS.") from None
        entry = self._backend.endpoint
        nodes = [node["Resources"] for node in ray.nodes() if node["Alive"]]
        if not entry.gpus:
            return entry.replicas or len(nodes)
        if not (room := sum(int(node.get("GPU", 0) / entry.gpus) for node in nodes)):
            raise Unavailable(f"No node of the Ray cluster has a GPU. Add one, or set {entry.key}.gpus=0.")
        return min(entry.replicas or room, room)
