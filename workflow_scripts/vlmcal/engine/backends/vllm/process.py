"""Start the worker, wait for it no longer than is allowed, and end it with all that it started."""

import os
import signal
import subprocess
import time
import weakref
from contextlib import suppress
from multiprocessing.connection import Connection, Pipe
from typing import Any

from vlmcal.engine.backends.vllm import environment, worker
from vlmcal.errors import InputError

# The guard leads the worker's process group, and reads from a pipe that only we hold. However we
# end, even by SIGKILL, that pipe closes, and no process is left behind to hold a GPU.
GUARD = "trap '' TERM; read -r _; kill -s TERM 0; sleep 2; kill -s KILL 0"
SECONDS_TO_LEAVE = 15
STDERR = 2
OUT_OF_MEMORY = ("out of memory", "outofmemory", "kv cache", "free memory", "cache blocks")
MORE_MEMORY = (
    "Use more or larger GPUs (a lower 'gpu_memory_gb' in the cluster file makes a job ask for "
    "more) or a smaller 'images.max_side'. If another program shares the GPU, lower "
    "'settings.memory_share'."
)


class WorkerProcess:
    def __init__(self, model_id: str) -> None:
        self._model_id, python = model_id, environment.python()
        self._connection, theirs = Pipe()
        nowhere = subprocess.DEVNULL
        guard = subprocess.Popen(
            GUARD,
            shell=True,
            stdin=subprocess.PIPE,
            stdout=nowhere,
            stderr=nowhere,
            process_group=0,
        )
        with theirs:
            self._process = subprocess.Popen(
                [python, "-I", worker.__file__, str(theirs.fileno())],
                env=environment.variables(),
                stdin=nowhere,
                stdout=STDERR,  # vLLM logs to its standard output, and ours may carry results
                pass_fds=[theirs.fileno()],
                process_group=guard.pid,
            )
        self._guard = guard
        self._close = weakref.finalize(self, _close, self._connection, self._process, guard)

    def call(self, method: str, *arguments: Any, minutes: float, setting: str) -> Any:
        """Call a method of the worker's `Engine`. `setting` is the key that gave `minutes`."""
        if not self._close.alive:
            raise self._error("has stopped after an earlier failure. Start again.")
        try:
            return self._exchange((method, arguments), minutes, setting)
        except BaseException:  # an interruption too, or the next call would get this one's answer
            _kill(self._guard)
            self._close()
            raise

    def _exchange(self, message: Any, minutes: float, setting: str) -> Any:
        deadline = time.monotonic() + 60 * minutes
        try:
            self._connection.send(message)
            # The worker's children may keep the connection open after it has died.
            while not self._connection.poll(0.2):
                if self._process.poll() is not None and not self._connection.poll():
                    raise EOFError
                if time.monotonic() > deadline:
                    raise self._error(
                        f"gave no answer in {minutes:g} minutes, and was stopped. If it is only "
                        f"slow, raise the model's 'settings.{setting}'."
                    )
            outcome, result = self._connection.recv()
        except (EOFError, OSError):
            raise self._error(self._how_it_ended()) from None
        if outcome == "failed":
            is_memory = any(words in result.lower() for words in OUT_OF_MEMORY)
            remedy = MORE_MEMORY if is_memory else "Its own messages are above."
            what = "ran out of memory" if is_memory else "failed"
            raise self._error(f"{what} ({' '.join(result.split())[:600]}). {remedy}")
        return result

    def _how_it_ended(self) -> str:
        with suppress(subprocess.TimeoutExpired):
            self._process.wait(SECONDS_TO_LEAVE)
        status = self._process.returncode or 0
        if status == -signal.SIGKILL:
            return "was killed, most likely for lack of main memory. Give the job more."
        how = signal.strsignal(-status) if status < 0 else f"exit status {status}"
        return f"crashed ({how}). Its own messages are above."

    def _error(self, what: str) -> InputError:
        return InputError(f"vLLM, running '{self._model_id}', {what} Finished requests are kept.")


def _kill(guard: "subprocess.Popen[bytes]") -> None:
    # The guard has not been waited for, so its number cannot have passed to another group.
    with suppress(ProcessLookupError):
        os.killpg(guard.pid, signal.SIGKILL)


def _close(
    connection: Connection, process: "subprocess.Popen[bytes]", guard: "subprocess.Popen[bytes]"
) -> None:
    """The worker may first leave by itself, and so free its shared memory."""
    connection.close()
    with suppress(subprocess.TimeoutExpired):
        process.wait(SECONDS_TO_LEAVE)
    _kill(guard)
    guard.communicate()
    with suppress(subprocess.TimeoutExpired):  # one that is stuck in a driver cannot be ended
        process.wait(SECONDS_TO_LEAVE)
