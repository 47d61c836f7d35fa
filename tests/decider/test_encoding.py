import json
import shutil

import numpy as np
import pytest
import torch
import transformers
from safetensors.torch import load_file, save_file

from tinted import photo
from tiny_encoder import SIZES, TEXT, VISION, make_tiny_encoder, save_encoder
from vlmcal.decider.encoding import Encoder, EncoderSpec, find_encoder
from vlmcal.decider.encoding.network import ImageSide
from vlmcal.digests import file_digest
from vlmcal.errors import InputError
from vlmcal.models.weights import WeightsChangedError

NAFLEX = SIZES | {"patch_size": 4, "num_patches": 16}
FAMILIES = {
    "SiglipModel": ({"text_config": TEXT, "vision_config": VISION}, 16),
    "SiglipVisionModel": (VISION, 16),
    "Siglip2Model": ({"text_config": TEXT, "vision_config": NAFLEX}, 16),
    "Siglip2VisionModel": (NAFLEX, 16),
    "CLIPModel": ({"text_config": TEXT, "vision_config": VISION, "projection_dim": 8}, 8),
    "CLIPVisionModel": (VISION, 16),
    "Dinov2Model": (VISION, 16),
    "Dinov2WithRegistersModel": (VISION, 16),
    "ViTForImageClassification": (VISION, 16),
}


@pytest.fixture(autouse=True)
def store(tmp_path, monkeypatch):
    monkeypatch.setenv("VLMCAL_STORE", str(tmp_path / "store"))
    return tmp_path / "store"


@pytest.fixture
def spec(tiny_encoder):
    return find_encoder(str(tiny_encoder))


@pytest.fixture
def own_copy(tiny_encoder, tmp_path):
    return shutil.copytree(tiny_encoder, tmp_path / "copy")


@pytest.fixture
def files(tmp_path):
    paths = [tmp_path / f"{number}.png" for number in range(6)]
    for number, path in enumerate(paths):
        photo(number).save(path)
    return {file_digest(path): path for path in paths}


@pytest.fixture
def passes(monkeypatch):
    """The images that went through a network."""
    seen, features = [], ImageSide.features
    monkeypatch.setattr(
        ImageSide, "features", lambda side, image: seen.append(image) or features(side, image)
    )
    return seen


def random_network(name):
    kind = getattr(transformers, name)
    torch.manual_seed(0)
    return kind(kind.config_class(**FAMILIES[name][0])).eval()


def edit_weights(folder, edit):
    weights = load_file(folder / "model.safetensors")
    edit(weights)
    save_file(weights, folder / "model.safetensors", {"format": "pt"})


@pytest.mark.parametrize("name", FAMILIES)
def test_each_family_gives_the_same_features_at_every_load(name, tmp_path):
    found = find_encoder(str(save_encoder(random_network(name), tmp_path / "encoder")))
    encoder, width = Encoder(found), FAMILIES[name][1]

    features, prior = encoder.features(photo(0)), encoder.prior("Is it red?")

    assert features.shape == (width + 3 * 16,)
    assert np.linalg.norm(encoder.summary(features)) == pytest.approx(1)
    assert np.array_equal(features, Encoder(found).features(photo(0)))
    assert not np.allclose(features, encoder.features(photo(1)), atol=1e-3)
    if "text_config" in FAMILIES[name][0]:
        assert prior.shape == features.shape
    else:
        assert prior is None


def test_the_features_follow_the_recipe_on_the_networks_own_outputs(spec, tiny_encoder):
    processor = transformers.SiglipImageProcessorPil.from_pretrained(tiny_encoder)
    tower = transformers.SiglipModel.from_pretrained(tiny_encoder).vision_model
    image = photo(1).resize((40, 24))
    with torch.no_grad():
        output = tower(**processor(image, return_tensors="pt"), output_hidden_states=True)
    pooled = output.pooler_output[0].numpy()
    # Three quarters of two layers is one, and a 24th of 16 patches is rounded up to one.
    middle, last = (own[0].numpy() for own in (output.hidden_states[1], output.last_hidden_state))
    middle, last = (((own.T - own.mean(1)) / own.std(1)).T for own in (middle, last))

    summary = last.mean(axis=0) / np.linalg.norm(last.mean(axis=0))
    expected = np.r_[pooled / np.linalg.norm(pooled), middle.mean(0), last.max(0), summary]
    assert Encoder(spec).features(image) == pytest.approx(expected, abs=1e-4)
    assert np.array_equal(Encoder(spec).summary(expected), summary)


def test_naflex_patches_are_cut_as_its_processor_cuts_them(tmp_path):
    network, image = random_network("Siglip2VisionModel"), photo(1).resize((64, 64))
    given = transformers.Siglip2ImageProcessorPil(patch_size=4)(image, return_tensors="pt")
    with torch.no_grad():
        pooled = network(**given).pooler_output[0].numpy()
    encoder = Encoder(find_encoder(str(save_encoder(network, tmp_path / "naflex"))))

    expected = pooled / np.linalg.norm(pooled)
    assert encoder.features(image)[:16] == pytest.approx(expected, abs=1e-5)


def test_the_prior_scores_a_photo_as_the_model_does_against_a_neutral_question(spec, tiny_encoder):
    texts = transformers.AutoTokenizer.from_pretrained(tiny_encoder)(
        ["is it red?", "blue", "what is this?"], padding="max_length", max_length=64
    )
    processor = transformers.SiglipImageProcessorPil.from_pretrained(tiny_encoder)
    with torch.no_grad():
        output = transformers.SiglipModel.from_pretrained(tiny_encoder)(
            torch.tensor(texts["input_ids"]), **processor(photo(1), return_tensors="pt")
        )
    red, blue, neutral = (output.text_embeds @ output.image_embeds[0]).numpy()
    encoder = Encoder(spec)
    features = encoder.features(photo(1))

    assert features @ encoder.prior("Is it RED?") == pytest.approx(red - neutral, abs=1e-6)
    assert features @ encoder.prior("Which?", "Blue") == pytest.approx(blue - neutral, abs=1e-6)
    assert np.isfinite(encoder.prior("Très long? " * 100)).all()


def test_stored_features_are_the_computed_ones_in_the_order_asked(spec, files, passes):
    first = Encoder(spec).features_of(files)
    again = Encoder(spec).features_of(dict(reversed(files.items())))

    assert len(passes) == 6
    assert np.array_equal(again, first[::-1])
    assert np.array_equal(first, [Encoder(spec).features(photo(n)) for n in range(6)])


def test_a_run_that_is_cut_short_keeps_what_it_finished(spec, files, passes):
    fourth = [*files.values()][3]
    photo(99).save(fourth)
    with pytest.raises(InputError, match="changed after this run began"):
        Encoder(spec).features_of(files)
    assert [*Encoder(spec).stored_features(files)] == [*files][:3]

    photo(3).save(fourth)
    Encoder(spec).features_of(files)

    assert len(passes) == 6


def test_two_writers_see_each_others_features(spec, files, passes):
    one, other, items = Encoder(spec), Encoder(spec), [*files.items()]
    assert one.stored_features(files) == other.stored_features(files) == {}

    one.features_of(dict(items[:4]))
    other.features_of(dict(items[2:]))

    assert [*one.stored_features(files)] == [*files]
    assert len(passes) == 6


def test_damaged_features_are_computed_again(spec, files, store, passes, capsys):
    sound = Encoder(spec).features_of(files)
    file = next(store.glob("features/*/*/*.jsonl"))
    content = bytearray(file.read_bytes())
    content[-20] ^= 1
    file.write_bytes(content)

    assert np.array_equal(Encoder(spec).features_of(files), sound)
    assert len(passes) == 7
    assert "is damaged" in capsys.readouterr().err


def test_features_follow_the_weights_and_not_their_folder(spec, files, own_copy, tmp_path):
    Encoder(spec).features_of(files)
    other = make_tiny_encoder(tmp_path / "other", seed=1)

    assert len(Encoder(find_encoder(str(own_copy))).stored_features(files)) == 6
    assert Encoder(find_encoder(str(other))).stored_features(files) == {}


def test_an_encoder_is_restored_only_with_its_weights_and_a_known_recipe(own_copy, tmp_path):
    stored = json.loads(json.dumps(find_encoder(str(own_copy)).stored()))
    moved = own_copy.rename(tmp_path / "moved")

    assert EncoderSpec.restored(stored, str(moved)).id == str(moved)
    with pytest.raises(InputError, match=r"no longer in .*--encoder"):
        EncoderSpec.restored(stored, None)
    with pytest.raises(InputError, match="not the encoder that the decider was fitted with"):
        EncoderSpec.restored(stored, str(make_tiny_encoder(tmp_path / "other", seed=1)))
    with pytest.raises(InputError, match=r"recipe 99.*Upgrade"):
        EncoderSpec.restored(stored | {"recipe": 99}, str(moved))


def test_weights_that_change_in_use_are_refused(own_copy):
    encoder = Encoder(find_encoder(str(own_copy)))
    encoder.features(photo(0))

    make_tiny_encoder(own_copy, seed=1)

    with pytest.raises(WeightsChangedError):
        encoder.refuse_changed_weights()
    with pytest.raises(WeightsChangedError):
        encoder.features(photo(0))


BIAS = "vision_model.post_layernorm.bias"


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda at: edit_weights(at, lambda own: own.pop(BIAS)), "lacks 1 of its weights"),
        (lambda at: edit_weights(at, lambda own: own[BIAS].fill_(np.nan)), "gave NaN"),
        (lambda at: (at / "model.safetensors").write_bytes(b"cut"), "cannot be loaded"),
        (lambda at: (at / "preprocessor_config.json").unlink(), "how its pixels are scaled"),
        (lambda at: (at / "model.safetensors").unlink(), "needs a config.json and safetensors"),
        (lambda at: (at / "config.json").write_text('{"model_type": "bert"}'), "'bert'.*SigLIP"),
    ],
)
def test_a_faulty_encoder_is_named_and_stores_nothing(own_copy, files, store, spoil, message):
    spoil(own_copy)

    with pytest.raises(InputError, match=message):
        Encoder(find_encoder(str(own_copy))).features_of(files)
    assert not (store / "features").exists()


def test_an_encoder_saved_without_its_tokenizer_has_no_prior(own_copy, capsys):
    for file in own_copy.glob("tokenizer*"):
        file.unlink()

    assert Encoder(find_encoder(str(own_copy))).prior("Is it red?") is None
    assert "has no tokenizer" in capsys.readouterr().err


def test_a_vision_language_model_is_sent_to_the_model_flag(tiny_folder):
    with pytest.raises(InputError, match="goes with --model"):
        find_encoder(str(tiny_folder))


def test_a_device_that_is_missing_or_unknown_is_refused(spec, monkeypatch):
    monkeypatch.setattr(torch.backends.mps, "is_available", lambda: False)

    with pytest.raises(InputError, match="device 'mps' is not available"):
        Encoder(spec, "mps").features(photo(0))
    with pytest.raises(InputError, match="no device 'gpu'"):
        Encoder(spec, "gpu")


def test_progress_is_told_unless_quiet(spec, files, capsys):
    Encoder(spec).features_of(dict([*files.items()][:2]), quiet=True)
    assert "encoding" not in capsys.readouterr().err

    Encoder(spec).features_of(files)
    assert "encoding: 4/4 photos" in capsys.readouterr().err
