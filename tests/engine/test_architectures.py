"""Every fast path against transformers' own forward pass and `generate`, in float32."""

import base64
import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import torch
from scipy.spatial.distance import pdist

import architectures
from local_model import (
    FEW,
    LETTERS,
    PROMPTS,
    VIEW,
    answer,
    assert_matches_transformers,
    load,
    photo,
    plain_inputs,
    texts,
)
from tiny_model import SMOLVLM
from vlmcal.engine import cpu, forest, forks
from vlmcal.engine.answering import Answering
from vlmcal.engine.backends.transformers.runner import TransformersRunner
from vlmcal.engine.budget import Sizes
from vlmcal.engine.chat import Chat
from vlmcal.engine.outputs import hidden_of
from vlmcal.engine.requests import Draws, Filters, Request, Trace
from vlmcal.errors import InputError

NAMES = ["smolvlm", "qwen3_vl", "qwen3_5", "gemma4", "internvl", "llava_next"]
# Two of one shape, which can share a pass, between others of other shapes.
SHAPES = [("coffee.png", (200, 130)), ("astronaut.png", (96, 300)), ("chelsea.png", (200, 130))]
IMAGES = {replace(VIEW, image_id=name): photo(name).resize(size) for name, size in SHAPES}


@pytest.fixture(scope="module")
def models(tmp_path_factory, tiny_folder):
    loaded = {"smolvlm": load(tiny_folder)}

    def model(name):
        if name not in loaded:
            folder = tmp_path_factory.mktemp(name)
            loaded[name] = load(architectures.save(getattr(architectures, name), folder))
        return loaded[name]

    return model


@pytest.fixture(params=NAMES)
def model(request, models):
    return models(request.param)


@pytest.mark.parametrize("fast_path", [True, False])
def test_prompts_of_all_lengths_match_transformers(model, fast_path):
    for image in list(IMAGES.values())[:2]:
        assert_matches_transformers(model, PROMPTS, image, fast_path=fast_path)


def test_a_model_without_a_preset_works_on_the_plain_path(models):
    assert TransformersRunner(models("llava"), fast_path=True).path.name == "plain"
    assert_matches_transformers(models("llava"), PROMPTS, fast_path=False)


def test_views_of_several_sizes_draw_together_what_each_draws_alone(model, monkeypatch):
    """Their replies differ in length, so rows and whole trees leave on the way."""
    monkeypatch.setattr(forest, "SPARE_SLOTS", 2)
    monkeypatch.setattr(model, "images_per_pass", 8)
    penalised = Filters(top_k=4, top_p=0.9, repetition_penalty=1.3)
    requests = [
        Request(view, prompt, Draws(3 + 6 * i + 2 * j, 4 - j, 0.5, penalised if j else FEW))
        for i, view in enumerate(IMAGES)
        for j, prompt in enumerate(PROMPTS)
    ]
    fast, plain = (answer(model, requests, IMAGES, fast_path=choice) for choice in (True, False))
    assert len({text for request in requests for text in texts(fast[request])}) > 9
    for request in requests:
        assert texts(fast[request]) == texts(plain[request])
        for one, other in zip(fast[request]["draws"], plain[request]["draws"], strict=True):
            assert one["logprobs"] == pytest.approx(other["logprobs"], abs=2e-3)


def test_interleaved_views_keep_their_own_state_and_cost_one_vision_pass(model):
    backend, passes = TransformersRunner(model, fast_path=True), []
    sights = {view: backend.look(image) for view, image in IMAGES.items()}
    requests = [Request(view, prompt, LETTERS) for prompt in PROMPTS for view in IMAGES]
    with model.network.register_forward_pre_hook(
        lambda _, __, named: passes.append("pixel_values" in named), with_kwargs=True
    ):
        found = [backend.answer([r], sights)[r]["option_logprobs"] for r in requests]
    assert sum(passes) == len(IMAGES)
    plain = answer(model, requests, IMAGES, fast_path=False)
    expected = np.array([plain[request]["option_logprobs"] for request in requests])
    assert np.array(found) == pytest.approx(expected, abs=3e-4)
    assert pdist(expected[:3]).min() > 3e-3


@torch.inference_mode()
def test_a_trace_has_the_last_hidden_state_and_the_reply_scored_without_the_image(model):
    image = next(iter(IMAGES.values()))
    requests = [Request(VIEW, p, Trace(5, blind)) for p in PROMPTS[:2] for blind in (False, True)]
    records = answer(model, requests, image)
    for seeing, blind in zip(requests[::2], requests[1::2], strict=True):
        inputs = plain_inputs(model, seeing.prompt, image)
        written = model.network.generate(
            **inputs,
            max_new_tokens=5,
            do_sample=False,
            return_dict_in_generate=True,
            output_hidden_states=True,
        )
        hidden = np.frombuffer(base64.b64decode(records[seeing]["hidden"]), "<f4")
        assert hidden == pytest.approx(written.hidden_states[-1][-1][0, -1].numpy(), abs=1e-3)
        reply = written.sequences[0, -5:]
        unseen = model.tokenizer.encode(
            model.chat.text(seeing.prompt, image=False), add_special_tokens=False
        )
        assert model.network.config.image_token_id not in unseen
        logits = model.network(input_ids=torch.tensor([[*unseen, *reply]])).logits[0, -6:-1]
        expected = logits.log_softmax(dim=1)[range(5), reply]
        assert records[blind]["blind_logprobs"] == pytest.approx(expected.tolist(), abs=1e-3)


def checked(model):
    answering = Answering(TransformersRunner(model, fast_path=True), None)
    answering.check(Request(VIEW, PROMPTS[0], LETTERS), lambda _: photo())
    return answering.runner


def test_the_self_check_passes_and_encodes_its_image_once(model, monkeypatch):
    kind, passes = type(model.network.model), []
    encode = kind.get_image_features
    monkeypatch.setattr(
        kind, "get_image_features", lambda *a, **k: passes.append(1) or encode(*a, **k)
    )
    assert checked(model).facts["self_check"]["difference"] < 1e-4
    assert len(passes) == 1


@pytest.mark.parametrize(("name", "module"), [("qwen3_vl", forest), ("qwen3_5", forks)])
def test_the_self_check_catches_wrong_positions_and_falls_back(
    models, monkeypatch, capsys, name, module
):
    monkeypatch.setattr(module, "next_positions", lambda _, tokens: [tokens.shape[1]])
    backend = checked(models(name))
    assert (backend.path.name, backend.facts["fast_path"]) == ("plain", False)
    assert backend.facts["self_check"]["fault"] in capsys.readouterr().err
    monkeypatch.setattr(module, "next_positions", None)
    assert "TypeError" in checked(models(name)).facts["self_check"]["fault"]


def test_the_self_check_allows_for_bfloat16_on_real_weights(hub):
    assert checked(load(hub(SMOLVLM), dtype="bfloat16")).facts["fast_path"]


def test_presets_set_the_pixel_budget_stop_at_the_end_of_turn_and_turn_thinking_off(models):
    large = photo().resize((1600, 1600))
    for name, tokens in {"qwen3_vl": 400, "qwen3_5": 400, "gemma4": 121}.items():
        model = models(name)
        text = model.chat.text("?", image=True)
        assert (
            model.encode(large, text)["input_ids"] == model.network.config.image_token_id
        ).sum() == tokens
        assert "<think>" not in text
        assert model.tokenizer.convert_tokens_to_ids("<|im_end|>") in model.stop_tokens


def test_a_batch_halves_if_it_runs_out_of_memory(models, monkeypatch):
    model, sizes = models("smolvlm"), []
    requests = [
        Request(view, p, Draws(4, 2, 0.5, FEW)) for view in IMAGES for p in ("A?", "B?", "C?")
    ]
    expected, whole = answer(model, requests, IMAGES), TransformersRunner.answer

    def limited(most):
        def answer_or_fail(backend, batch, sights):
            sizes.append(len(batch))
            records = whole(backend, batch, sights)
            if len(batch) > most:
                raise torch.OutOfMemoryError("CUDA out of memory.")
            return records

        return answer_or_fail

    monkeypatch.setattr(TransformersRunner, "answer", limited(2))
    found = answer(model, requests, IMAGES)
    assert sizes == [9, 4, 2, 2, 2, 2, 1]
    assert [texts(found[r]) for r in requests] == [texts(expected[r]) for r in requests]
    monkeypatch.setattr(TransformersRunner, "answer", limited(0))
    with pytest.raises(InputError, match="out of memory with a batch of one"):
        answer(model, requests, IMAGES)


def test_recurrent_models_batch_across_images_and_count_each_rows_state(models, monkeypatch):
    model = models("qwen3_5")
    sizes = Sizes.of(model.network)
    # Layers, heads, value size, key size with three convolutions' four taps, and float32.
    assert sizes.row == 2 * 4 * 8 * (8 + 3 * 4) * 4
    requests = [Request(view, p, Draws(4, 2, 0.5)) for view in IMAGES for p in ("A?", "B?")]

    def taken():
        backend = TransformersRunner(model, fast_path=True)
        sights = {view: backend.look(image) for view, image in IMAGES.items()}
        return backend.take(requests, sights, 99)

    assert taken() == requests
    monkeypatch.setattr(Sizes, "of", lambda _: replace(sizes, row=10**9))
    monkeypatch.setattr("vlmcal.engine.devices.spare_bytes", lambda _: 24 * 10**9)
    assert taken() == requests[:3]  # 2 trunks, 3 prompts, and 6 rows held thrice during a step


@pytest.mark.slow
def test_four_bit_weights_still_see_the_picture(hub):
    pytest.importorskip("bitsandbytes")
    model = load(hub(SMOLVLM), dtype="nf4")
    assert any(type(module).__name__ == "Linear4bit" for module in model.network.modules())
    request = Request(VIEW, "What animal is this? Answer in one word.", Draws(6))
    assert "cat" in texts(answer(model, [request], photo("chelsea.png"))[request])[0].lower()


@pytest.mark.parametrize("name", NAMES)
def test_tuning_for_the_cpu_changes_no_more_than_rounding(models, name):
    folder, request = Path(models(name).network.name_or_path), Request(VIEW, "Why?", LETTERS)
    exact = hidden_of(answer(models(name), [request])[request])
    tuned, usual = (
        np.linalg.norm(
            hidden_of(answer(load(folder, dtype="bfloat16", fast_path=on), [request])[request])
            - exact
        )
        for on in (True, False)
    )
    assert tuned < 3 * usual + 0.01 * np.linalg.norm(exact)


@pytest.mark.skipif(torch.backends.quantized.engine != "x86", reason="FBGEMM needs an x86 CPU")
@pytest.mark.parametrize("name", NAMES)
def test_a_bfloat16_checkpoint_tuned_for_float32_answers_as_before(models, name, monkeypatch):
    monkeypatch.setattr(cpu, "MOST_THREADS", torch.get_num_threads())
    model = load(Path(models(name).network.name_or_path), fast_path=False)
    for weights in model.network.parameters():
        weights.data = weights.data.bfloat16().float()
    readout, draws = Request(VIEW, "Why?", LETTERS), Request(VIEW, "Why?", Draws(8))
    usual = answer(model, [readout, draws])
    cpu.tune_float32(model.network)
    assert model.network.get_decoder().layers[0].mlp.down_proj.weight.numel() == 0
    tuned = answer(model, [readout, draws])
    assert hidden_of(tuned[readout]) == pytest.approx(hidden_of(usual[readout]), abs=1e-4)
    assert texts(tuned[draws]) == texts(usual[draws])


@pytest.mark.parametrize(
    ("opening", "before_a_reply", "expected"),
    [
        ("model\n<|channel>thought\n<channel|>", "model\n", "<channel|>Answer:"),  # Gemma 4
        ("[/INST]", "[/INST] ", "[/INST] Answer:"),
        ("Assistant:", "Assistant: ", "Assistant: Answer:"),
        ("assistant\n", "assistant\n", "assistant\nAnswer:"),
    ],
)
def test_a_reply_prefix_is_spaced_as_the_models_own_reply_would_be(
    tmp_path, opening, before_a_reply, expected
):
    tokenizer, _ = architectures.tokenizer_and_text(architectures.save_tokenizer(tmp_path))
    tokenizer.add_tokens(["<|channel>", "<channel|>", "[/INST]"])
    reply = f"{{{{ {before_a_reply!r} + messages[1].content }}}}"
    tokenizer.chat_template = (
        f"{{% if add_generation_prompt %}}{{{{ {opening!r} }}}}{{% else %}}{reply}{{% endif %}}"
    )
    assert Chat(tokenizer, tokenizer).text("?", "Answer:", image=False).endswith(expected)


def test_a_llava_that_ships_only_a_sentencepiece_model_loads(tmp_path):
    import sentencepiece

    folder = architectures.save(architectures.llava_next, tmp_path / "llava")
    (folder / "tokenizer.json").unlink()
    described = {"tokenizer_class": "LlamaTokenizer", "extra_special_tokens": ["<image>"]}
    (folder / "tokenizer_config.json").write_text(json.dumps(described))
    with (folder / "tokenizer.model").open("wb") as file:
        sentencepiece.SentencePieceTrainer.train(
            sentence_iterator=iter(PROMPTS), model_writer=file, model_type="bpe", vocab_size=40
        )
    tokenizer = load(folder).tokenizer
    assert tokenizer.decode(tokenizer.encode(PROMPTS[0], add_special_tokens=False)) == PROMPTS[0]
