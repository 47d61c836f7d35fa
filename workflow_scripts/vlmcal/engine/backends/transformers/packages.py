"""The packages that transformers needs for a model, told from its files without loading it."""

from pathlib import Path

from vlmcal.engine.backends.backend import Package
from vlmcal.models.snapshots import read_json
from vlmcal.models.spec import Loadable

REINSTALL = "pip install --force-reinstall torch torchvision"
RECURRENT_KERNELS = [
    Package("fla", "pip install flash-linear-attention", is_for_speed=True),
    Package("causal_conv1d", "pip install --no-build-isolation causal-conv1d", is_for_speed=True),
]
SENTENCEPIECE = [
    Package("sentencepiece", "pip install sentencepiece"),
    Package("google.protobuf", "pip install protobuf"),
]
READ_WITHOUT_SENTENCEPIECE = ("tokenizer.json", "vocab.json", "vocab.txt")


def packages_for(model: Loadable, folder: Path | None, *, on_gpu: bool) -> list[Package]:
    packages = [Package(name, REINSTALL) for name in ("torch", "torchvision")]
    packages += [Package(name, f"pip install {name}") for name in ("transformers", "accelerate")]
    if model.dtype == "nf4":
        packages.append(Package.of_extra("bitsandbytes", "nf4"))
    if folder is None:
        return packages
    config = read_json(folder / "config.json")
    layers = (config.get("text_config") or config).get("layer_types") or ()
    if on_gpu and ("linear_attention" in layers or config.get("model_type") == "qwen3_5"):
        packages += RECURRENT_KERNELS
    # Until the weights are downloaded, only a model's JSON files are here.
    described = read_json(folder / "tokenizer_config.json")
    is_wordpiece = "Bert" in str(described.get("tokenizer_class"))
    is_readable = any((folder / name).exists() for name in READ_WITHOUT_SENTENCEPIECE)
    if described and not (is_readable or is_wordpiece):
        packages += SENTENCEPIECE
    return packages
