"""The serving process's side of the workers: it starts, lends, kills and replaces them."""

import asyncio
import os
import pickle
import socket
import subprocess
import sys
from enum import Enum, auto
from typing import Any

from oddsmith.errors import WorkerError
from oddsmith.jobs.messages import LENGTH, Done, Failed, Result, Task, frame
from oddsmith.store.interface import Store


class Lane(Enum):
    """A task waits only for others in its lane."""

    TRAINING = auto()
    SMALL_SCORING = auto()
    LARGE_SCORING = auto()


_TASKS_AT_ONCE = {Lane.TRAINING: 2, Lane.SMALL_SCORING: 2, Lane.LARGE_SCORING: 1}
_MOST_WORKERS = sum(_TASKS_AT_ONCE.values())
_FIRST_WORKERS = 2


class Pool:
    """Workers that all lanes share. It starts small, and keeps a spare one warm as load grows."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._slots = {lane: asyncio.Semaphore(tasks) for lane, tasks in _TASKS_AT_ONCE.items()}
        self._workers: set[_Worker] = set()
        self._idle: list[_Worker] = []
        self._closed = False
        self._replenish()

    async def run(self, lane: Lane, task: Task[Result]) -> Result:
        """Do a task. When this is cancelled, its worker is dead by the time it returns."""
        async with self._slots[lane]:
            # A worker that died while idle costs the task nothing, and all of them may have.
            for _ in range(_MOST_WORKERS + 1):
                match await self._attempt(task):
                    case Done() as done:
                        result: Result = done.result
                        return result
                    case Failed(error):
                        raise error
        raise WorkerError("worker_died", "No worker process starts. The service's log says why.")

    async def close(self) -> None:
        self._closed = True
        await asyncio.gather(*(worker.kill() for worker in self._workers))

    async def _attempt(self, task: Task[Result]) -> Done[Result] | Failed | None:
        """How the task ended, or None if the worker died before it began."""
        self._replenish()
        worker = self._idle.pop()
        started = False
        try:
            self._replenish()
            await worker.send(task)
            await worker.receive()
            started = True
            outcome: Done[Result] | Failed = await worker.receive()
        except (EOFError, ConnectionError):
            status = await self._replace(worker)
            return Failed(_died(status)) if started else None
        except BaseException:
            await self._replace(worker)
            raise
        self._idle.append(worker)
        return outcome

    async def _replace(self, worker: "_Worker") -> int:
        self._workers.remove(worker)
        status = await worker.kill()
        self._replenish()
        return status

    def _replenish(self) -> None:
        while not self._closed and (
            len(self._workers) < (_FIRST_WORKERS if self._idle else _MOST_WORKERS)
        ):
            worker = _Worker(self._store)
            self._workers.add(worker)
            self._idle.insert(0, worker)  # The warmest are taken first, from the end.


class _Worker:
    """One process. A task that is sent while it warms up waits in the socket."""

    def __init__(self, store: Store) -> None:
        self._socket, theirs = socket.socketpair()
        self._socket.sendall(frame(store))
        self._socket.setblocking(False)
        with theirs:
            self._process = subprocess.Popen(
                [sys.executable, "-P", "-m", "oddsmith.jobs.worker", str(theirs.fileno())],
                stdin=subprocess.PIPE,
                pass_fds=[theirs.fileno()],
                env=os.environ | {"OPENBLAS_NUM_THREADS": "1"},
                process_group=0,  # Ctrl-C is for the service, which lets tasks finish.
            )

    async def send(self, task: Task[Any]) -> None:
        await asyncio.get_running_loop().sock_sendall(self._socket, frame(task))

    async def receive(self) -> Any:
        return pickle.loads(await self._read(*LENGTH.unpack(await self._read(LENGTH.size))))

    async def kill(self) -> int:
        """End the process, and give its exit status."""
        self._process.kill()
        await asyncio.to_thread(self._process.communicate)
        self._socket.close()
        return self._process.returncode

    async def _read(self, size: int) -> bytearray:
        data = bytearray()
        while len(data) < size:
            piece = await asyncio.get_running_loop().sock_recv(self._socket, size - len(data))
            if not piece:
                raise EOFError
            data += piece
        return data


def _died(status: int) -> WorkerError:
    how = f"was ended by signal {-status}" if status < 0 else f"ended with status {status}"
    return WorkerError(
        "worker_died",
        f"The worker process {how}, perhaps for want of memory. Nothing was stored. Try again, "
        "with less data or more memory if it recurs.",
    )
