"""The size of a batch, which halves when the device runs out of memory, and later recovers."""

import gc
import sys
from collections.abc import Iterator
from contextlib import contextmanager

from vlmcal.errors import InputError
from vlmcal.progress import say

PATIENCE = 4  # batches that succeed before a larger one is tried


class BatchLimit:
    """One large image must not slow a whole job, nor a small device keep failing it."""

    def __init__(self, size: int) -> None:
        self.size = self._most = size
        self._patience, self._successes = PATIENCE, 0
        self._is_probing = False

    @contextmanager
    def halving(self, tried: int) -> Iterator[None]:
        """If the block runs out of memory it is abandoned, for the caller to try a smaller one."""
        try:
            yield
        except RuntimeError as error:
            if not is_out_of_memory(error):
                raise
            if tried <= 1:
                raise InputError(
                    "the device ran out of memory with a batch of one. Use more or larger GPUs "
                    "('gpu_memory_gb' in the cluster file sets how many a job asks for), a 16-bit "
                    "'dtype', or a smaller 'images.max_side'. Finished requests are kept."
                ) from None
            self._patience *= 2 if self._is_probing else 1
            self.size, self._successes, self._is_probing = tried // 2, 0, False
            say(f"warning: out of memory with a batch of {tried}; going on with {self.size}")
            error.__traceback__ = None  # its frames hold the batch's tensors
            gc.collect()
            if (torch := sys.modules.get("torch")) and torch.cuda.is_available():
                torch.cuda.empty_cache()
        else:
            self._successes += 1
            if self._successes >= self._patience:
                self._is_probing = self.size < self._most
                self.size = min(2 * self.size, self._most)


def is_out_of_memory(error: Exception) -> bool:
    """CUDA, MPS, cuBLAS and the CPU's allocator each have their own words for it."""
    words = ("out of memory", "_ALLOC_FAILED", "can't allocate memory")
    return any(said in str(error) for said in words)
