"""The float32 tunings keep every weight, and change results by no more than rounding."""

import pytest
import torch
from torch.nn.functional import gelu, linear

from vlmcal.engine import cpu

pytestmark = pytest.mark.skipif(
    torch.backends.quantized.engine not in ("x86", "fbgemm"), reason="FBGEMM needs an x86 CPU"
)


def layer_of(weight):
    layer = torch.nn.Linear(weight.shape[1], weight.shape[0], bias=False).requires_grad_(False)
    layer.weight.copy_(weight)
    return layer


def random(*shape):
    return torch.randn(shape, generator=torch.Generator().manual_seed(0))


@pytest.mark.parametrize("size", [1e-4, 0.02, 1])
def test_packing_keeps_every_weight_though_float16_alone_would_not(size):
    weight = (random(40, 33) * size).bfloat16().float()
    weight[0, 0] = torch.tensor(size * 1.1e-7).bfloat16()
    assert not weight.half().float().equal(weight)
    layer = layer_of(weight)
    cpu._pack_without_loss(layer)
    assert layer.weight.numel() == 0
    assert layer(torch.eye(33)).T.equal(weight)


def test_a_packed_layer_keeps_all_the_bits_of_its_input_and_bias():
    layer, given = layer_of(torch.eye(33)), random(2, 5, 33)
    layer.bias = torch.nn.Parameter(random(33), requires_grad=False)
    cpu._pack_without_loss(layer)
    assert layer.weight.numel() == 0
    assert layer(given).equal(given + random(33))


@pytest.mark.parametrize("odd", [0.1, 2.0**-60, float("inf"), float("nan")])
def test_one_weight_that_would_change_leaves_its_layer_alone(odd):
    weight = random(40, 33).bfloat16().float()
    weight[3, 3] = odd
    layer, given = layer_of(weight), random(5, 33)
    cpu._pack_without_loss(layer)
    assert layer.weight.shape == weight.shape
    torch.testing.assert_close(layer(given), linear(given, weight), rtol=0, atol=0, equal_nan=True)


def test_the_quick_gelu_is_torchs():
    given = torch.cat([torch.linspace(-12, 12, 2001), torch.tensor([-1e20, 1e20, 0])])
    exact = gelu(given.double(), approximate="tanh").float()
    torch.testing.assert_close(cpu._gelu_tanh(given), exact, rtol=1e-6, atol=1e-7)


@pytest.mark.parametrize(
    ("has", "tuned"),
    [
        ({"cpu_name": "AMD EPYC", "avx2": True, "avx512_f": False}, True),
        ({"cpu_name": "AMD EPYC", "avx2": True, "avx512_f": True}, False),
        ({"cpu_name": "Intel Xeon", "avx2": True, "avx512_f": False}, False),
        ({"architecture": "arm64"}, False),
    ],
)
def test_float32_is_tuned_only_where_it_was_measured(monkeypatch, has, tuned):
    network, calls = torch.nn.Module(), []
    network.device, network.dtype = torch.device("cpu"), torch.float32
    monkeypatch.setattr("sys.platform", "linux")
    monkeypatch.setattr(torch.cpu, "get_capabilities", lambda: has)
    monkeypatch.setattr(cpu, "tune_float32", calls.append)
    cpu.tune(network)
    assert calls == [network] * tuned
