"""The judges that are models, with real weights."""

import pytest
import torch
from transformers import AutoModelForCausalLM, AutoTokenizer

from specs import judge_of
from vlmcal.engine import cpu
from vlmcal.judging import nli
from vlmcal.judging.judge import Pair
from vlmcal.judging.judges import model_judge
from vlmcal.judging.llm import load_scorer
from vlmcal.models.hardware import automatic_dtype

CHAT_MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
LLM = judge_of(kind="llm", batch_size=2)


def test_nli_grades_one_way_and_clusters_both_ways(hub, tmp_path):
    settings = judge_of(kind="nli", dtype=automatic_dtype("cpu"), batch_size=2)
    judge, question = (
        model_judge(settings, hub("facebook/bart-large-mnli"), tmp_path),
        "What is shown?",
    )
    narrower, wider = Pair(question, "a black dog", "a dog"), Pair(question, "a dog", "a black dog")
    others = [Pair(question, "a sofa", "a couch"), Pair(question, "a cat </s> <mask>", "a train")]
    assert judge.accepts([narrower, wider, *others]) == [True, False, True, False]
    assert judge.equates([narrower, wider, *others]) == [False, False, True, False]


@pytest.mark.skipif(torch.backends.quantized.engine != "x86", reason="FBGEMM needs an x86 CPU")
def test_nli_margins_are_the_same_when_tuned_for_the_cpu(hub, monkeypatch):
    folder, settings = hub("facebook/bart-large-mnli"), judge_of(kind="nli", dtype="float32")
    texts = [("a black dog", "a dog"), ("a sofa", "a couch"), ("a dog", "a black dog")]
    monkeypatch.setattr(cpu, "MOST_THREADS", torch.get_num_threads())
    margins = {}
    for tuned in (True, False):
        monkeypatch.setattr(cpu, "is_float32_on_amd_avx2", lambda _, tuned=tuned: tuned)
        scorer = nli.load_scorer(settings.model_copy(update={"device": "cpu"}), folder)
        margins[scorer.__name__] = scorer(texts)
    assert margins["margins_without_padding"] == pytest.approx(margins["margins"], abs=1e-3)


def test_batched_llm_margins_are_those_of_a_plain_pass(hub):
    folder = hub(CHAT_MODEL)
    prompts = [
        "Is ice cold? Reply yes or no.",
        "Think hard. " * 12 + "Is fire cold? Reply yes or no.",
    ]
    network = AutoModelForCausalLM.from_pretrained(folder, dtype=torch.float32)
    tokenizer = AutoTokenizer.from_pretrained(folder)
    words = [tokenizer.decode([token]) for token in range(len(tokenizer))]

    def plain(prompt):
        turn = [{"role": "user", "content": prompt}]
        inputs = tokenizer.apply_chat_template(
            turn, add_generation_prompt=True, return_tensors="pt"
        )
        chances = network(**inputs).logits[0, -1].softmax(0).tolist()
        yes, no = (
            sum(
                p
                for p, word in zip(chances, words, strict=True)
                if word.removeprefix(" ") in spellings
            )
            for spellings in (("yes", "Yes", "YES"), ("no", "No", "NO"))
        )
        return torch.tensor(yes / no).log().item()

    batched = load_scorer(LLM, folder)([(prompt,) for prompt in prompts])
    assert batched == pytest.approx([plain(prompt) for prompt in prompts], abs=1e-3)


def test_each_distinct_pair_is_judged_once(hub, tmp_path):
    pairs = [Pair("Which organ?", "liver", "lung"), Pair("Which organ?", "lung", "liver")]
    judge = model_judge(LLM, hub(CHAT_MODEL), tmp_path)
    verdicts = judge.accepts(pairs * 2), judge.equates(pairs)
    assert judge.verdicts.facts()["requests"] == {"computed": 3, "reused": 0}
    again = model_judge(LLM, tmp_path / "no model here", tmp_path)
    assert (again.accepts(pairs * 2), again.equates(pairs)) == verdicts

    reworded = model_judge(
        LLM.model_copy(update={"grade_prompt": "{question} {answer} {reference}"}),
        hub(CHAT_MODEL),
        tmp_path,
    )
    reworded.accepts(pairs), reworded.equates(pairs)
    assert reworded.verdicts.facts()["requests"] == {"computed": 2, "reused": 1}
