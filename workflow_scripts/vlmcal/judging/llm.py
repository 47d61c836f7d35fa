"""A judge that asks a chat model, and reads yes against no from its logits."""

from pathlib import Path
from typing import Any

from vlmcal.judging.judge import Pair
from vlmcal.judging.verdicts import Scorer, Texts, Verdicts
from vlmcal.models.spec import JudgeSpec
from vlmcal.templates import fill


class LlmJudge:
    def __init__(self, settings: JudgeSpec, verdicts: Verdicts) -> None:
        self.verdicts = verdicts
        self._grade, self._cluster = settings.grade_prompt, settings.cluster_prompt

    def accepts(self, pairs: list[Pair]) -> list[bool]:
        prompts = (fill(self._grade, question=q, answer=a, reference=r) for q, a, r in pairs)
        return self.verdicts.on([(prompt,) for prompt in prompts])

    def equates(self, pairs: list[Pair]) -> list[bool]:
        ordered = ((question, *sorted(answers)) for question, *answers in pairs)
        prompts = (fill(self._cluster, question=q, first=a, second=b) for q, a, b in ordered)
        return self.verdicts.on([(prompt,) for prompt in prompts])


def load_scorer(settings: JudgeSpec, folder: Path) -> Scorer:
    import torch
    from transformers import AutoModelForCausalLM, AutoTokenizer

    from vlmcal.engine.chat import Chat
    from vlmcal.engine.devices import choose_device, load_network

    device = choose_device(settings, folder)
    network = load_network(AutoModelForCausalLM, folder, settings.dtype, device)
    tokenizer: Any = AutoTokenizer.from_pretrained(folder)
    chat = Chat(tokenizer, tokenizer)
    yes, no = chat.option_tokens([("yes", "Yes", "YES"), ("no", "No", "NO")])

    @torch.inference_mode()
    def margins(batch: list[Texts]) -> list[float]:
        texts = [chat.text(prompt, image=False) for (prompt,) in batch]
        rows = [torch.tensor(tokenizer.encode(text, add_special_tokens=False)) for text in texts]
        # A causal model cannot see padding on the right, so it needs no mask.
        tokens = torch.nn.utils.rnn.pad_sequence(rows, batch_first=True).to(network.device)
        ends, end_of_row = torch.tensor([len(row) - 1 for row in rows]).unique(return_inverse=True)
        output = network(tokens, logits_to_keep=ends.to(network.device), use_cache=False)
        logits = output.logits[torch.arange(len(rows)), end_of_row].float()
        found: list[float] = (logits[:, yes].logsumexp(1) - logits[:, no].logsumexp(1)).tolist()
        return found

    return margins
