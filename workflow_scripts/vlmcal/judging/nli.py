"""A judge that asks a natural language inference model whether one answer entails another."""

from collections import defaultdict
from pathlib import Path
from typing import Any

from vlmcal.judging.judge import Pair
from vlmcal.judging.verdicts import Scorer, Texts, Verdicts
from vlmcal.models.spec import JudgeSpec

MOST_TOKENS = 512


class NliJudge:
    def __init__(self, verdicts: Verdicts) -> None:
        self.verdicts = verdicts

    def accepts(self, pairs: list[Pair]) -> list[bool]:
        return self.verdicts.on([(f"{q} {answer}", f"{q} {other}") for q, answer, other in pairs])

    def equates(self, pairs: list[Pair]) -> list[bool]:
        # The shorter answer seldom entails the longer, so trying that first saves most reverses.
        ordered = [Pair(q, *sorted(answers, key=lambda a: (len(a), a))) for q, *answers in pairs]
        forward = self.accepts(ordered)
        passed = (pair for pair, entails in zip(ordered, forward, strict=True) if entails)
        backward = iter(self.accepts([Pair(q, other, answer) for q, answer, other in passed]))
        return [entails and next(backward) for entails in forward]


def load_scorer(settings: JudgeSpec, folder: Path) -> Scorer:
    import torch
    from transformers import AutoModelForSequenceClassification, AutoTokenizer

    from vlmcal.engine import cpu
    from vlmcal.engine.devices import choose_device, load_network

    device = choose_device(settings, folder)
    network = load_network(AutoModelForSequenceClassification, folder, settings.dtype, device)
    tokenizer: Any = AutoTokenizer.from_pretrained(folder, split_special_tokens=True)
    labels = network.config.id2label
    entails = torch.tensor([labels[i].lower().startswith("entail") for i in range(len(labels))])

    @torch.inference_mode()
    def margins(batch: list[Texts]) -> list[float]:
        """How far entailment's logit lies above the best other label's."""
        premises, hypotheses = map(list, zip(*batch, strict=True))
        inputs = tokenizer(
            premises,
            hypotheses,
            padding=True,
            truncation=True,
            max_length=MOST_TOKENS,
            return_tensors="pt",
        )
        logits = network(**inputs.to(network.device)).logits.float().cpu()
        found: list[float] = (logits[:, entails].amax(1) - logits[:, ~entails].amax(1)).tolist()
        return found

    def margins_without_padding(batch: list[Texts]) -> list[float]:
        """Once small passes are as efficient as large ones, each length can have its own."""
        alike: dict[int, list[Texts]] = defaultdict(list)
        for texts in batch:
            tokens = tokenizer(*texts, truncation=True, max_length=MOST_TOKENS).input_ids
            alike[len(tokens)].append(texts)
        found = {t: m for own in alike.values() for t, m in zip(own, margins(own), strict=True)}
        return [found[texts] for texts in batch]

    if cpu.is_float32_on_amd_avx2(network) and cpu.pack_float32(network, network.base_model):
        return margins_without_padding
    return margins
