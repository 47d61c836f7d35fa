"""Say once what to install when Qwen3.5's recurrent layers run without their kernels."""

import logging

from vlmcal.progress import say

NOTE = (
    "note: this model's recurrent layers run without their GPU kernels, which is correct but much "
    "slower. To add them: pip install flash-linear-attention, and then "
    "pip install --no-build-isolation causal-conv1d"
)


class _OneNote(logging.Filter):
    """Stands in for transformers' four warnings, which give no remedy and on a CPU have none."""

    def __init__(self, *, is_due: bool) -> None:
        self._is_due = is_due

    def filter(self, record: logging.LogRecord) -> bool:
        words = record.getMessage()
        if not ("falling back" in words and ("causal_conv1d" in words or "delta_rule" in words)):
            return True
        if self._is_due:
            self._is_due = False
            say(NOTE)
        return False


def note_if_missing(device: str) -> None:
    logger = logging.getLogger("transformers.integrations.hub_kernels")
    logger.filters = [own for own in logger.filters if not isinstance(own, _OneNote)]
    logger.addFilter(_OneNote(is_due=device == "cuda"))
