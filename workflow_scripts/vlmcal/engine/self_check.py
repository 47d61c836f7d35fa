"""Hold a fast path to the plain one on a real request, before it is trusted with a job."""

from typing import Any

import torch

from vlmcal.engine.limit import is_out_of_memory
from vlmcal.engine.paths import Prompt, TorchPath

# The most that rounding explains, as the relative distance between two final hidden states.
TOLERANCES = {torch.float32: 1e-3, torch.float16: 2e-2, torch.bfloat16: 8e-2}


@torch.inference_mode()
def compare_paths(
    fast: TorchPath, plain: TorchPath, prompt: Prompt, dtype: torch.dtype
) -> dict[str, Any]:
    """At the end of the prompt, and through a fork into the two likeliest tokens."""
    step = plain.start([prompt])
    likeliest = step.logits[0].topk(2).indices.tolist()
    moves = [([0, 0], likeliest), ([1, 0], likeliest)]
    expected = torch.cat([step.hidden, *(plain.extend(*move).hidden for move in moves)]).float()
    plain.clear()
    found: dict[str, Any] = {"tolerance": TOLERANCES[dtype]}
    try:
        first = fast.start([prompt]).hidden
        got = torch.cat([first, *(fast.extend(*move).hidden for move in moves)]).float()
        fast.finish()
    except Exception as error:  # a checkpoint or a transformers that the fast path has not met
        if is_out_of_memory(error):
            raise
        return found | {"passed": False, "fault": f"it failed with {error!r}"}
    finally:
        fast.clear()
    difference = float(((got - expected).norm(dim=1) / expected.norm(dim=1)).max())
    fault = None
    if fast.prompt_tokens != plain.prompt_tokens:
        fault = "it splits the prompt into other tokens"
    elif expected.isfinite().all() and not difference <= found["tolerance"]:
        fault = f"its hidden state differs by {difference:.2g}, more than {dtype} explains"
    return found | {"passed": fault is None, "fault": fault, "difference": difference}
