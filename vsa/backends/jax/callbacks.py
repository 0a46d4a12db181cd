"""Linear primitives as one JAX primitive, which runs CPU kernels on XLA's own buffers.

Linearity gives the derivative, and the gradient rule its transpose, so every transformation of
JAX composes with it to any order.
"""

from collections.abc import Sequence
from functools import partial
from math import prod
from typing import TYPE_CHECKING, Any

import jax
import jax.extend
import jax.numpy as jnp
import numpy as np
from jax.interpreters import ad, batching, mlir

from vsa.backends.base import BFLOAT16_BITS, Array, HostArray

if TYPE_CHECKING:
    from vsa.runtime.primitive import Primitive

try:
    from jax.experimental.buffer_callback import buffer_callback
except ImportError:  # It is experimental. Without it, JAX compiles the definitions.
    _HAS_CALLBACKS = False
else:
    _HAS_CALLBACKS = True

Options = tuple[tuple[str, Any], ...]

# A callback into Python costs as much as XLA takes for this many elements.
_LEAST_SIZE = 1 << 16

_linear = jax.extend.core.Primitive("vsa")


def host_view(x: Any) -> HostArray:
    view = np.asarray(x)
    return (
        view.view(BFLOAT16_BITS) if view.dtype.kind == "V" and view.dtype == jnp.bfloat16 else view
    )


def pays(operands: Sequence[Array]) -> bool:
    """Whether a callback gains. With several devices, it would gather a sharded batch."""
    if not (_HAS_CALLBACKS and any(isinstance(x, jax.core.Tracer) for x in operands)):
        return False
    sizes = [prod(x.shape) for x in operands]
    is_large = all(isinstance(size, int) for size in sizes) and max(sizes) >= _LEAST_SIZE
    return is_large and jax.default_backend() == "cpu" and jax.device_count() == 1


def call(primitive: "Primitive", operands: Sequence[Array], options: dict[str, Any]) -> Array:
    return _linear.bind(*operands, declared=primitive, options=tuple(options.items()))


def _evaluate(*operands: Array, declared: "Primitive", options: Options) -> Array:
    return declared.call(*operands, **dict(options))


def _describe(*operands: Array, declared: "Primitive", options: Options) -> Any:
    return operands[0].update(shape=declared.result_shape(operands), weak_type=False)


def _by_definition(*operands: Array, declared: "Primitive", options: Options) -> Array:
    return declared.definition(*operands, **dict(options))


def _by_kernel(*operands: Array, declared: "Primitive", options: Options) -> Array:
    def write(context: object, out: Any, *buffers: Any) -> None:
        declared.on_views([host_view(x) for x in buffers], dict(options), None, host_view(out))

    result = jax.ShapeDtypeStruct(declared.result_shape(operands), operands[0].dtype)
    return buffer_callback(write, result)(*operands)


def _derivative(operands: Sequence[Array], tangents: Sequence[Array], **params: Any) -> Any:
    terms = [
        _linear.bind(*operands[:i], tangent, *operands[i + 1 :], **params)
        for i, tangent in enumerate(tangents)
        if not isinstance(tangent, ad.Zero)
    ]
    return _linear.bind(*operands, **params), sum(terms[1:], terms[0])


def _transpose(gradient: Array, *operands: Any, declared: "Primitive", options: Options) -> Any:
    wanted = [ad.is_undefined_primal(x) for x in operands]
    known = [x.aval if unknown else x for x, unknown in zip(operands, wanted, strict=True)]
    # A rule is the adjoint, and JAX wants the plain transpose.
    gradient = jnp.conj(ad.instantiate_zeros(gradient))
    rule = partial(declared.gradient_of, gradient=gradient, operands=known, options=dict(options))
    return [jnp.conj(rule(i)) if unknown else None for i, unknown in enumerate(wanted)]


def _batch(operands: Sequence[Array], axes: Sequence[int | None], **params: Any) -> Any:
    """The mapped axis goes in front of all the others that broadcast."""
    ranks = [
        x.ndim - (axis is not None) - len(params["declared"].shapes.axes(i))
        for i, (x, axis) in enumerate(zip(operands, axes, strict=True))
    ]
    aligned = [
        x if axis is None else jnp.moveaxis(x, axis, 0)[:, *[None] * (max(ranks) - rank)]
        for x, axis, rank in zip(operands, axes, ranks, strict=True)
    ]
    return _linear.bind(*aligned, **params), 0


_linear.def_impl(_evaluate)
_linear.def_abstract_eval(_describe)
mlir.register_lowering(_linear, mlir.lower_fun(_by_definition, multiple_results=False))
mlir.register_lowering(_linear, mlir.lower_fun(_by_kernel, multiple_results=False), "cpu")
ad.primitive_jvps[_linear] = _derivative
ad.primitive_transposes[_linear] = _transpose
batching.primitive_batchers[_linear] = _batch
