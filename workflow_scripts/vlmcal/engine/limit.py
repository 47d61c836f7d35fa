"""The size of a batch, which halves whenever the device runs out of memory."""

import gc
import sys
from collections.abc import Iterator
from contextlib import contextmanager

from vlmcal.errors import InputError
from vlmcal.progress import say


class BatchLimit:
    def __init__(self, size: int) -> None:
        self.size = size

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
            self.size = tried // 2
            say(f"warning: out of memory with a batch of {tried}; going on with {self.size}")
            error.__traceback__ = None  # its frames hold the batch's tensors
            gc.collect()
            if (torch := sys.modules.get("torch")) and torch.cuda.is_available():
                torch.cuda.empty_cache()


def is_out_of_memory(error: Exception) -> bool:
    """CUDA, MPS, cuBLAS and the CPU's allocator each have their own words for it."""
    words = ("out of memory", "_ALLOC_FAILED", "can't allocate memory")
    return any(said in str(error) for said in words)
