"""GPUs for a machine that has none. A tensor says that it is on `cuda:N`, and keeps CPU data.

They raise as CUDA does when devices are mixed or memory runs out, and they count operations,
transfers and live bytes. They know nothing of kernels, streams, fragments or speed.
"""

import weakref
from collections import Counter
from contextlib import ExitStack, contextmanager
from types import SimpleNamespace

import pytest
import torch
from accelerate import dispatch_model
from torch.utils._device import _device_constructors
from torch.utils._python_dispatch import TorchDispatchMode, _disable_current_modes
from torch.utils._pytree import tree_leaves, tree_map
from transformers import PreTrainedModel
from transformers.utils import import_utils

from architectures import device_map

aten, CPU = torch.ops.aten, torch.device("cpu")
MOVES = {aten.to, aten.type_as}  # these either do nothing, or come down to a copy
COPIES = {aten._to_copy, aten.copy_}
INDEXING = {aten.index, aten.index_put, aten.index_put_, aten._index_put_impl_}
READS = {aten.item, aten._local_scalar_dense, aten.is_nonzero, aten.equal}
SIZED_BY_DATA = {aten.nonzero, aten.masked_select, aten.bincount, aten._unique2}


class OnGpu(torch.Tensor):
    __torch_function__ = torch._C._disabled_torch_function_impl

    @staticmethod
    def __new__(cls, data, device, gpus):
        layout = {"strides": data.stride(), "storage_offset": data.storage_offset()}
        tensor = cls._make_wrapper_subclass(
            cls, data.shape, dtype=data.dtype, device=device, **layout
        )
        tensor.on_host, tensor.gpus = data, gpus
        gpus.hold(data.untyped_storage(), device.index)
        return tensor

    @classmethod
    def __torch_dispatch__(cls, operation, _, given=(), named=None):
        own = next(x for x in tree_leaves((given, named)) if isinstance(x, cls))
        return own.gpus.run(operation, given, named or {})

    def tolist(self):
        return self.cpu().tolist()

    def data_ptr(self):
        """By which accelerate tells tied weights."""
        return self.on_host.data_ptr()

    def __deepcopy__(self, _):
        return self.clone()

    def __repr__(self):
        return f"{self.on_host!r} on {self.device}"


class Gpus(TorchDispatchMode):
    def __init__(self, count, size):
        super().__init__()
        self.count, self.size = count, int(size)
        self.live, self.peak = Counter(), Counter()  # bytes, by GPU
        # The keys are operations, uploads, uploaded_bytes, and waits of the host for a device.
        self.counts = Counter()
        self.log = None  # if it is a list: each operation, with its arguments' shapes and types
        self._held = set()

    def hold(self, storage, gpu):
        if (address := storage._cdata) in self._held:
            return
        if self.live[gpu] + (size := storage.nbytes()) > self.size:
            raise torch.OutOfMemoryError(f"CUDA out of memory on GPU {gpu}.")
        self._held.add(address)
        self.live[gpu] += size
        self.peak[gpu] = max(self.peak[gpu], self.live[gpu])
        weakref.finalize(storage, self._free, address, gpu, size)

    def _free(self, address, gpu, size):
        self._held.remove(address)
        self.live[gpu] -= size

    def __torch_dispatch__(self, operation, _, given=(), named=None):
        return self.run(operation, given, named or {})

    def run(self, operation, given, named):
        kind = operation.overloadpacket
        if kind in MOVES:
            with self:
                return operation.decompose(*given, **named)
        tensors = _tensors([*given, *named.values()])
        sources = [x for x in tensors if isinstance(x, OnGpu)]
        target = given[0].device if kind is aten.copy_ else named.get("device")
        if not sources and (target is None or target.type != "cuda"):
            return operation(*given, **named)
        target = target or sources[0].device
        target = torch.device("cuda", target.index or 0) if target.type == "cuda" else CPU
        self._inspect(kind, given, tensors, target)

        named = named | {"device": CPU} if named.get("device") else named
        result = operation(*_bare(given), **{key: _bare(x) for key, x in named.items()})
        made = _tensors([result])
        if kind in READS or kind in SIZED_BY_DATA or (kind in COPIES and target == CPU):
            self.counts["waits"] += 1
        is_view = all(x.untyped_storage()._cdata in self._held for x in made)
        if operation._schema.is_mutable or not is_view:
            self.counts["operations"] += 1
        if self.log is not None:
            self.log.append((kind, [(x.shape, x.dtype, x.stride()) for x in tensors + made]))
        if target == CPU:
            return result
        same = {id(x.on_host): x for x in sources}

        def placed(x):
            return same[id(x)] if id(x) in same else OnGpu(x, target, self)

        if isinstance(result, torch.Tensor):
            return placed(result)
        return type(result)(map(placed, result)) if made else result

    def _inspect(self, kind, given, tensors, target):
        """Count what comes from the host, and refuse what CUDA would."""
        hosts = [x for x in tensors if not isinstance(x, OnGpu) and x.dim()]
        devices = {x.device for x in tensors if isinstance(x, OnGpu)}
        if kind in INDEXING and isinstance(given[0], OnGpu):
            indices = _tensors(given[1])  # which CUDA fetches from the host by itself
            is_mixed = len(devices) > 1 or any(all(x is not i for i in indices) for x in hosts)
            self.counts["waits"] += any(x.dtype == torch.bool for x in indices)
        else:
            is_mixed = kind not in COPIES and bool(devices) and (len(devices) > 1 or bool(hosts))
        if is_mixed:
            found = ", ".join(str(x.device) for x in tensors)
            raise RuntimeError(f"Expected all tensors to be on the same device: {kind} got {found}")
        if target != CPU and (devices or kind in COPIES):
            self.counts.update(uploads=len(hosts), uploaded_bytes=sum(x.nbytes for x in hosts))

    def place(self, network, wanted):
        """As `from_pretrained` does for its `device_map`, with accelerate's own hooks."""
        places = device_map(network, self.count) if wanted == "auto" else wanted
        places = places if isinstance(places, dict) else {"": 0}
        moved = {}  # tied weights stay tied
        for name, module in network.named_modules():
            gpu = next((places[own] for own in places if f"{name}.".startswith(f"{own}.")), 0)
            for store in (module._parameters, module._buffers):
                for key, tensor in list(store.items()):
                    if tensor is not None:
                        copy = tensor.detach().to(f"cuda:{gpu}")
                        copy = (
                            torch.nn.Parameter(copy, False) if store is module._parameters else copy
                        )
                        store[key] = moved.setdefault(id(tensor), (tensor, copy))[1]
        return dispatch_model(network, places) if len(set(places.values())) > 1 else network


@contextmanager
def pretend(count=1, size=80e9):
    """Every patch ends with the block. Only PyTorch's stand-in for a device guard stays, as it
    does after its own fake tensors, and nothing without a `cuda` tensor reaches that.
    """
    if torch.version.cuda is None:
        pytest.skip("pretend GPUs need a CUDA build of torch, though no driver")
    gpus, load, make = Gpus(count, size), PreTrainedModel.from_pretrained.__func__, torch.tensor

    def from_pretrained(kind, *given, device_map=None, **named):
        with _disable_current_modes(), torch.inference_mode(False):
            network = load(kind, *given, **named)
        return network if device_map in (None, "cpu") else gpus.place(network, device_map)

    def tensor(data, *given, **named):
        """This reads the numbers in a list of tensors without asking the dispatcher."""
        return make(
            tree_map(lambda x: x.tolist() if isinstance(x, OnGpu) else x, data), *given, **named
        )

    def index(gpu):
        return gpu if isinstance(gpu, int) else gpu.index

    answers = {
        "_lazy_init": lambda: None,
        "is_available": lambda: True,
        "device_count": lambda: count,
        "current_device": lambda: 0,
        "is_current_stream_capturing": lambda: False,
        "is_bf16_supported": lambda **_: True,
        "get_device_properties": lambda _: SimpleNamespace(name="Pretend", major=9, minor=0),
        "get_device_name": lambda _=0: "Pretend",
        "empty_cache": lambda: None,
        "synchronize": lambda _=None: None,
        "mem_get_info": lambda gpu=0: (gpus.size - gpus.live[index(gpu)], gpus.size),
        "memory_allocated": lambda gpu=0: gpus.live[gpu],
        "max_memory_allocated": lambda gpu=0: gpus.peak[gpu],
        "reset_peak_memory_stats": lambda gpu=0: gpus.peak.__setitem__(gpu, gpus.live[gpu]),
    }
    _device_constructors()  # PyTorch lists these once, and must list the real `torch.tensor`
    with ExitStack() as stack:
        stack.callback(_forget_what_transformers_saw)
        patch = stack.enter_context(pytest.MonkeyPatch.context())
        for name, answer in answers.items():
            patch.setattr(torch.cuda, name, answer)
        patch.setattr(torch, "tensor", tensor)
        patch.setattr(PreTrainedModel, "from_pretrained", classmethod(from_pretrained))
        stack.callback(torch._C._set_only_lift_cpu_tensors, torch._C._only_lift_cpu_tensors())
        stack.callback(
            torch.backends.cuda.enable_cudnn_sdp, torch.backends.cuda.cudnn_sdp_enabled()
        )
        torch._C._set_only_lift_cpu_tensors(True)
        torch._C._ensureCUDADeviceGuardSet()
        stack.enter_context(torch.inference_mode())
        yield stack.enter_context(gpus)


def _forget_what_transformers_saw():
    for name, function in vars(import_utils).items():
        if any(word in name for word in ("cuda", "gpu", "tf32")):
            getattr(function, "cache_clear", lambda: None)()


def _tensors(values):
    flat = (x for value in values for x in (value if isinstance(value, list | tuple) else [value]))
    return [x for x in flat if isinstance(x, torch.Tensor)]


def _bare(value):
    if isinstance(value, list | tuple):
        return [_bare(x) for x in value]
    return value.on_host if isinstance(value, OnGpu) else value
