"""A worker process: it takes tasks from a socket, one at a time, for as long as its parent lives.

The first message on the socket is the store.
"""

import gc
import logging
import os
import pickle
import socket
import sys
import threading
from collections.abc import Callable
from functools import partial
from io import BufferedReader
from typing import Any, NoReturn

from oddsmith.errors import OddsmithError, WorkerError
from oddsmith.jobs.cores import usable_cores
from oddsmith.jobs.messages import LENGTH, Done, Failed, Started, frame


def main(descriptor: int) -> NoReturn:
    threading.Thread(target=_end_with_parent, daemon=True).start()
    # These take a while, so they come after the thread that watches the parent.
    import pyarrow

    from oddsmith.core.threads import use_threads
    from oddsmith.jobs.tasks import perform
    from oddsmith.store.catalog import Catalog

    cores = usable_cores()
    use_threads(cores)
    pyarrow.set_cpu_count(cores)
    gc.freeze()
    channel = socket.socket(fileno=descriptor)
    inbox = channel.makefile("rb")
    catalog = Catalog(_receive(inbox))
    while True:
        task = _receive(inbox)
        channel.sendall(frame(Started()))
        channel.sendall(frame(_outcome(partial(perform, task, catalog))))
        pyarrow.default_memory_pool().release_unused()


def _end_with_parent() -> NoReturn:
    """The parent holds standard input open and never writes, so it ends when the parent does."""
    os.read(0, 1)
    os._exit(0)


def _receive(inbox: BufferedReader) -> Any:
    header = inbox.read(LENGTH.size)
    if not header:
        os._exit(0)
    return pickle.loads(inbox.read(*LENGTH.unpack(header)))


def _outcome(work: Callable[[], object]) -> Done[object] | Failed:
    try:
        return Done(work())
    except OddsmithError as error:
        return Failed(error.with_traceback(None))
    except MemoryError:
        detail = "The service ran out of memory. Send less data, or give it more memory."
        return Failed(WorkerError("out_of_memory", detail))
    except Exception:
        logging.getLogger("oddsmith").exception("A task failed")
        return Failed(WorkerError("internal_error", "The work failed. The service's log says why."))


if __name__ == "__main__":
    main(int(sys.argv[1]))
