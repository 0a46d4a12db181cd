"""A primitive's own gradient rules under Torch's autograd."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import torch

from vsa.backends.base import Array

if TYPE_CHECKING:
    from vsa.runtime.primitive import Primitive


def remember(
    ctx: Any, primitive: "Primitive", options: dict[str, Any], operands: Sequence[Array]
) -> None:
    ctx.primitive, ctx.options = primitive, options
    if primitive.linear and len(operands) == 1:  # Its rule needs only the operand's shape.
        ctx.shape = operands[0].shape
    else:
        ctx.save_for_backward(*operands)


def gradients(ctx: Any, gradient: Array, needed: Sequence[bool]) -> list[Array | None]:
    """The rules are written with primitives, so autograd can differentiate them again."""
    operands = ctx.saved_tensors or [torch.empty(ctx.shape, device="meta")]
    return [
        ctx.primitive.gradient_of(place, gradient, operands, ctx.options) if is_needed else None
        for place, is_needed in enumerate(needed)
    ]


class WithRule(torch.autograd.Function):
    """Inside, operands need no gradient, so both passes reach the kernels."""

    @staticmethod
    def forward(ctx: Any, primitive: "Primitive", options: dict[str, Any], *operands: Array) -> Any:
        remember(ctx, primitive, options, operands)
        # Autograd would forbid changing the result in place if it were a view.
        return primitive.call(*operands, **options).detach()

    @staticmethod
    def backward(ctx: Any, *given: Array) -> tuple[Array | None, ...]:
        return None, None, *gradients(ctx, given[0], ctx.needs_input_grad[2:])
