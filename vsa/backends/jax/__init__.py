"""JAX."""

from collections.abc import Callable, Hashable, Sequence
from contextlib import AbstractContextManager, suppress
from functools import cache, lru_cache, partial
from math import prod
from typing import TYPE_CHECKING, Any, cast

import jax
import jax.numpy as jnp
import numpy as np

from vsa.backends.base import Array, Backend, Composite, Device, DType, HostArray
from vsa.backends.jax import callbacks

if TYPE_CHECKING:
    from vsa.runtime.primitive import Primitive

# Handing a result back to JAX costs about 20 µs, in which XLA finishes a smaller job.
_HOST_KERNEL_MIN_SIZE = 8192


@lru_cache(maxsize=1024)
def _jitted(function: Callable[..., Array], *static: tuple[str, Hashable]) -> Callable[..., Array]:
    return jax.jit(partial(function, **dict(static)), inline=True)


@cache
def _register(kind: Any) -> None:
    """Let `jit` take a composite operand apart, whose constructor takes its arrays."""
    jax.tree_util.register_pytree_node(kind, lambda x: (x.arrays, None), lambda _, xs: kind(*xs))


class JaxBackend(Backend):
    xp = jnp
    array_types = (jax.Array, jax.core.Tracer)
    mutable = False

    def dtype(self, name: str) -> DType:
        dtype = super().dtype(name)
        if jax.dtypes.canonicalize_dtype(dtype) != dtype:
            raise ValueError(f"JAX would silently narrow {name}; set JAX_ENABLE_X64=1 to use it")
        return dtype

    def widest_integer(self) -> str:
        return str(jax.dtypes.canonicalize_dtype(np.int64))

    def widest_float(self, like: Array) -> str:
        return str(jax.dtypes.canonicalize_dtype(np.float64))

    def _named_devices(self) -> dict[str, Device]:
        found = set(jax.local_devices())
        with suppress(RuntimeError):  # JAX_PLATFORMS may leave the CPU out.
            found.update(jax.local_devices(backend="cpu"))
        return {str(self.device_name(device)): device for device in sorted(found, key=str)}

    def device_name(self, device: Device) -> str | None:
        is_cpu = getattr(device, "platform", None) == "cpu"  # JAX's own name varies by release.
        return f"cpu:{device.id}" if is_cpu else super().device_name(device)

    def devices(self) -> list[str]:
        return list(self._named_devices())

    def device(self, name: Device | None) -> Device:
        if not isinstance(name, str):
            return name
        device = self._named_devices().get(name if ":" in name else f"{name}:0")
        if device is None:
            raise self.unknown_device(name)
        return device

    def device_of(self, x: Array) -> Device:
        # Constants that are bound to no device follow tracers, shards and uncommitted arrays.
        if self.is_plain(x) and x.committed and len(x.devices()) == 1:
            return x.device
        return None

    def from_numpy(self, array: HostArray, device: Device = None, dtype: DType = None) -> Array:
        return jax.device_put(np.asarray(array, dtype), device)

    def to_numpy(self, x: Array) -> HostArray:
        return np.asarray(x, np.float32 if x.dtype == jnp.bfloat16 else None)

    def is_plain(self, x: Array) -> bool:
        return not isinstance(x, jax.core.Tracer)

    def untraced(self) -> AbstractContextManager[Any]:
        return jax.ensure_compile_time_eval()

    def host_views(self, *arrays: Array, any_size: bool = False) -> tuple[HostArray, ...] | None:
        large = any_size
        for x in arrays:
            if isinstance(x, jax.core.Tracer):
                return None
            large = large or prod(x.shape) >= _HOST_KERNEL_MIN_SIZE
        if not large:
            return None
        devices = {device for x in arrays for device in x.devices()}
        if len(devices) > 1 or devices.pop().platform != "cpu":
            return None
        return tuple(map(callbacks.host_view, arrays))

    def from_host(self, result: HostArray, like: Array) -> Array:
        is_bits = result.dtype.kind == "V"
        return super().from_host(result.view(jnp.bfloat16) if is_bits else result, like)

    def apply(
        self, primitive: "Primitive", operands: Sequence[Any], options: dict[str, Any]
    ) -> Any:
        if primitive.linear and callbacks.pays(operands) and primitive.serves(self, operands):
            return callbacks.call(primitive, operands, options)
        return super().apply(primitive, operands, options)

    def on_cpu(self, x: Array) -> bool:
        device = self.device_of(x)
        return bool((jax.default_backend() if device is None else device.platform) == "cpu")

    def snapshot(self, x: Array) -> Array:
        return x

    def run(self, function: Callable[..., Array], *arrays: Array, **static: Hashable) -> Array:
        for x in arrays:
            if issubclass(kind := type(x), Composite):
                _register(cast(Hashable, kind))
        return _jitted(function, *static.items())(*arrays)

    def fold(self, step: Callable[..., Array], total: Array, *arrays: Array) -> Array:
        return jax.lax.scan(lambda own, xs: (step(own, *xs), None), total, arrays, unroll=4)[0]

    def tracers(self) -> dict[str, Callable[[Callable[..., Array]], Callable[..., Array]]]:
        return {"jax.jit": jax.jit, "jax.vmap": jax.vmap}

    def wait(self, x: Array) -> Array:
        return x.block_until_ready()

    def matmul(self, a: Array, b: Array) -> Array:
        return jnp.matmul(a, b, precision="highest")  # Recent GPUs would use TF32.

    def without_gradient(self, x: Array) -> Array:
        return jax.lax.stop_gradient(x)

    def cumulative_max(self, x: Array) -> Array:
        return jax.lax.cummax(x, x.ndim - 1)

    def take(self, x: Array, indices: Array, axis: int) -> Array:
        return jnp.take(x, indices, axis=axis, mode="clip")

    def length(self, x: Array) -> Array:
        square = jnp.sum(jnp.real(x * jnp.conj(x)), axis=-1)
        zero = square == 0
        return jnp.where(zero, 0, jnp.sqrt(jnp.where(zero, 1, square)))

    def top_k(self, scores: Array, k: int) -> tuple[Array, Array]:
        best, positions = jax.lax.top_k(jnp.where(scores == 0, 0, scores), k)  # It ranks −0 lower.
        return best, positions
