"""PyTorch."""

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from typing import TYPE_CHECKING, Any

import array_api_compat.torch
import numpy as np
import torch
from torch.autograd import forward_ad
from torch.compiler import is_compiling, is_dynamo_compiling

from vsa.backends.base import BFLOAT16_BITS, Array, Backend, Device, DType, HostArray, Team
from vsa.backends.torch.gradients import WithRule
from vsa.backends.torch.openmp import can_lend, run_on_team
from vsa.backends.torch.precision import UnroundedProduct, rounds_products

if TYPE_CHECKING:
    from vsa.runtime.primitive import Primitive

_PLAIN_TYPES = (torch.Tensor, torch.nn.Parameter)
_SINGLE = (torch.float32, torch.complex64)
_WITHOUT_FLOAT64 = ("mps",)
_NARROWED = {torch.float64: torch.float32, torch.complex128: torch.complex64}


def _is_eager() -> bool:
    """Whether nothing but reverse-mode autograd can be recording operations."""
    return not (
        is_dynamo_compiling()
        or forward_ad._current_level >= 0
        or torch._C._are_functorch_transforms_active()
        or torch._C._len_torch_dispatch_stack()
        or torch._C._is_tracing()
    )


def host_view(x: torch.Tensor) -> HostArray:
    if x.dtype is torch.bfloat16:
        return x.view(torch.int16).numpy().view(BFLOAT16_BITS)
    return x.numpy()


def _has_memory(x: Array) -> bool:
    """Autograd also passes batched gradients, and zeros, that have none."""
    return type(x) in _PLAIN_TYPES and torch._C._has_storage(x) and not x._is_zerotensor()


def _needs_rule(operands: Sequence[Array]) -> bool:
    is_plain = all(type(x) in _PLAIN_TYPES for x in operands)
    return is_plain and torch.is_grad_enabled() and any(x.requires_grad for x in operands)


def _placed(x: Array, device: Device, dtype: DType) -> Array:
    """A host tensor on a device. Unless asked for, double precision yields to what that has."""
    if device is None or torch.device(device).type not in _WITHOUT_FLOAT64:
        return x.to(device, dtype)
    return x.to(dtype or _NARROWED.get(x.dtype)).to(device)


def _integer_product(a: Array, b: Array) -> Array:
    """`a @ b` of matrices, exactly, for a short inner axis. GPUs have no product of integers."""
    total = a[..., :1] * b[..., :1, :]
    for i in range(1, a.shape[-1]):
        total = total.addcmul(a[..., i, None], b[..., i, None, :])
    return total


class TorchBackend(Backend):
    xp = array_api_compat.torch
    array_types = _PLAIN_TYPES
    sums_halves_wide = True

    def __init__(self, name: str) -> None:
        super().__init__(name)
        self.team = Team(run_on_team, self._host_product)
        self.multiply = torch.mul  # The operator has more overhead.

    def move(self, x: Array, device: Device) -> Array:
        return x.to(device)

    def astype(self, x: Array, name: str) -> Array:
        dtype = self.dtypes[name]
        return x if x.dtype == dtype else x.to(dtype)

    def widest_float(self, like: Array) -> str:
        return "float32" if like.device.type in _WITHOUT_FLOAT64 else "float64"

    def devices(self) -> list[str]:
        accelerator = torch.accelerator.current_accelerator()
        count = torch.accelerator.device_count()
        return ["cpu", *(f"{accelerator}:{index}" for index in range(count))]

    def device(self, name: Device | None) -> Device:
        try:
            return torch.empty(0, device=name).device
        except (RuntimeError, AssertionError, ImportError) as error:
            raise self.unknown_device(name) from error

    def from_numpy(self, array: HostArray, device: Device = None, dtype: DType = None) -> Array:
        # Torch takes neither read-only memory nor negative strides.
        if not (array.flags.writeable and array.flags.c_contiguous):
            array = np.array(array, order="C")
        return _placed(torch.from_numpy(array), device, dtype)

    def to_numpy(self, x: Array) -> HostArray:
        array: HostArray = (x.float() if x.dtype == torch.bfloat16 else x).numpy(force=True)
        return array

    def constant(
        self, make: Callable[..., HostArray], args: tuple[Any, ...], device: Device, dtype: DType
    ) -> Array:
        if is_dynamo_compiling():
            from vsa.backends.torch.compiling import constant

            return _placed(constant(make, *args), device, dtype)
        return self.from_numpy(make(*args), device, dtype)

    def keeps_constants(self, like: Array) -> bool:
        return not like.is_cpu and _is_eager()

    def untraced(self) -> AbstractContextManager[Any]:
        return torch.inference_mode(False)  # An inference tensor would break a later backward.

    def is_plain(self, x: Array) -> bool:
        return _is_eager() and not (x.requires_grad and torch.is_grad_enabled())

    def is_known(self, x: Array) -> bool:
        return _is_eager() and not x.is_meta

    def host_views(self, *arrays: Array, any_size: bool = False) -> tuple[HostArray, ...] | None:
        if not _is_eager():
            return None
        views = []
        for x in arrays:
            if type(x) not in _PLAIN_TYPES or not x.is_cpu:
                return None
            if x.requires_grad and torch.is_grad_enabled():
                return None
            try:
                views.append(host_view(x))
            except (TypeError, RuntimeError):  # A lazy conjugate, a batched gradient
                return None
        return tuple(views)

    def from_host(self, result: HostArray, like: Array) -> Array:
        if result.dtype.kind == "V":
            return torch.from_numpy(result.view(np.int16)).view(torch.bfloat16)
        return torch.from_numpy(result)

    def on_cpu(self, x: Array) -> bool:
        return bool(x.device.type == "cpu")

    def on_cuda(self, *arrays: Array) -> bool:
        if not _is_eager() or _needs_rule(arrays):
            return False
        index = arrays[0].get_device()
        return all(_has_memory(x) and x.is_cuda and x.get_device() == index for x in arrays)

    def cuda_stream(self, x: Array) -> tuple[int, int | None]:
        return x.get_device(), None

    def cuda_pointer(self, x: Array) -> Any:
        return x if x.is_contiguous() and x.data_ptr() % 16 == 0 else None

    def cuda_empty(self, like: Array, shape: tuple[int, ...], dtype: DType) -> Array:
        return like.new_empty(shape, dtype=dtype)

    def snapshot(self, x: Array) -> Array:
        return x.detach().clone(memory_format=torch.contiguous_format)

    def mark_written(self, x: Array) -> None:
        torch.autograd.graph.increment_version(x)

    def apply(
        self, primitive: "Primitive", operands: Sequence[Any], options: dict[str, Any]
    ) -> Any:
        if primitive.gradient and primitive.serves(self, operands):
            if is_compiling():
                from vsa.backends.torch import compiling

                if primitive.linear and compiling.pays(operands):
                    return compiling.call(primitive, operands, options)
            elif _is_eager() and _needs_rule(operands):
                return WithRule.apply(primitive, options, *operands)  # type: ignore[no-untyped-call]
        return primitive.definition(*operands, **options)

    def tracers(self) -> dict[str, Callable[[Callable[..., Array]], Callable[..., Array]]]:
        return {"torch.func.vmap": torch.func.vmap}

    def wait(self, x: Array) -> Array:
        if not (x.is_cpu or x.is_meta):
            torch.accelerator.synchronize(x.device)
        return x

    def matmul(self, a: Array, b: Array) -> Array:
        kind = a.device.type
        if kind != "meta" and torch.is_autocast_enabled(kind):
            with torch.autocast(kind, enabled=False):
                return self.matmul(a, b)
        if a.dtype not in _SINGLE:
            is_taken = a.is_cpu or a.is_floating_point() or a.is_complex()
            return a @ b if is_taken else _integer_product(a, b)
        if not rounds_products(kind):
            return a @ b
        if _is_eager() and a.ndim > 1 and b.ndim > 1:
            return UnroundedProduct.apply(a, b)  # type: ignore[no-untyped-call]
        # A trace would not record the change of a setting.
        wide = torch.complex128 if a.is_complex() else torch.float64
        return (a.to(wide) @ b.to(wide)).to(a.dtype)

    def _host_product(self, a: HostArray, b: HostArray) -> HostArray | None:
        can_view = all(x.flags.writeable and min(x.strides) >= 0 for x in (a, b))
        if not (can_view and a.dtype == b.dtype and a.dtype.char in "fdFD" and can_lend()):
            return None
        return self.to_numpy(self.matmul(torch.from_numpy(a), torch.from_numpy(b)))

    def nonzero_or_one(self, x: Array) -> Array:
        return x + x.logical_not()  # A sum's gradient costs nothing, unlike that of `where`.

    def without_gradient(self, x: Array) -> Array:
        return x.detach()

    def cumulative_max(self, x: Array) -> Array:
        return x.cummax(-1).values

    def conjugate(self, x: Array) -> Array:
        return x.conj()  # The wrapper's version has no batching rule.

    def real_parts(self, x: Array) -> Array:
        return torch.view_as_real(x.resolve_conj()).flatten(-2)

    def rfft(self, x: Array) -> Array:
        if x.numel() == 0:  # Torch's FFT refuses an empty batch.
            half = x[..., : x.shape[-1] // 2 + 1]
            return torch.complex(half, half)
        return torch.fft.rfft(x)

    def irfft(self, spectrum: Array, length: int) -> Array:
        if spectrum.numel() == 0:
            return spectrum.real.reshape(*spectrum.shape[:-1], length)
        return torch.fft.irfft(spectrum, length)

    def take(self, x: Array, indices: Array, axis: int) -> Array:
        if axis == -1:  # On the last axis, gather is several times faster than index_select.
            return x.gather(-1, indices.expand(*x.shape[:-1], -1))
        return x.index_select(axis, indices)

    def clip(self, x: Array, low: float | None, high: float | None) -> Array:
        return x.clamp(low, high)

    def length(self, x: Array) -> Array:
        # Torch's norm of complex numbers is ten times slower.
        return torch.linalg.vector_norm(self.real_parts(x) if x.is_complex() else x, dim=-1)

    def top_k(self, scores: Array, k: int) -> tuple[Array, Array]:
        if k == 1:
            positions = scores.argmax(-1, keepdim=True)
        elif scores.dtype != torch.float32:
            return super().top_k(scores, k)
        else:  # `topk` breaks ties at will, so it ranks integers with the position in the low half.
            bits = (scores + 0.0).view(torch.int32)
            ordered = torch.where(bits < 0, bits ^ 0x7FFFFFFF, bits)
            earlier = torch.arange(0, -scores.shape[-1], -1, device=scores.device)
            positions = earlier.add(ordered, alpha=1 << 32).topk(k).indices
        return scores.gather(-1, positions), positions
