"""Updating weights. The whole state is a dict of tensors, so that it can be saved."""

import torch
from torch.optim.adam import adam

from vsa.multilabel.gradients import Gradient, is_dense
from vsa.multilabel.kernels import EPSILON, MEMORY, descend
from vsa.multilabel.network import Weights
from vsa.runtime.primitive import kernel_choice


def adam_step(
    weights: Weights, gradients: dict[str, Gradient], state: Weights, rate: float, memory: float
) -> None:
    """A step of Adam. `torch.optim.Adam` would take a second to import the compiler."""
    dense = []
    for name, gradient in gradients.items():
        weight, (values, rows) = weights[name], gradient.by_rows()
        if rows is not None:
            values = torch.zeros_like(weight).index_copy_(0, rows, values)
        dense.append(values.contiguous())
        if f"steps {name}" not in state:
            state[f"mean {name}"] = torch.zeros_like(weight)
            state[f"power {name}"] = torch.zeros_like(weight)
            state[f"steps {name}"] = weight.new_zeros(())
    means, powers, steps = (
        [state[f"{part} {name}"] for name in gradients] for part in ("mean", "power", "steps")
    )
    adam(
        *([weights[name] for name in gradients], dense, means, powers, [], steps),
        fused=True,
        amsgrad=False,
        beta1=0.9,
        beta2=memory,
        lr=rate,
        weight_decay=0.0,
        eps=1e-8,
        maximize=False,
    )


def row_step(
    weights: Weights, name: str, gradient: Gradient, state: Weights, rate: float, step: int
) -> None:
    """A step of RMSprop that keeps one number a row, and reads only the gradient's rows."""
    table, inputs = weights[name], gradient.inputs
    if f"power {name}" not in state:
        state[f"power {name}"] = table.new_zeros(len(table))
    power = state[f"power {name}"].mul_(MEMORY)
    rate *= (1 - MEMORY**step) ** 0.5
    if (
        inputs is not None
        and not is_dense(inputs)
        and table.is_cpu
        and kernel_choice() != "portable"
    ):
        columns = inputs.tocsc()
        arrays = (x.numpy().ravel() for x in (table, power, gradient.values))
        parts = columns.indptr, columns.indices, columns.data
        # One thread, since Torch's own are still spinning on the other cores.
        descend[columns.indices.dtype](0, len(table), *arrays, *parts, table.shape[1], rate)
        return
    values, rows = gradient.by_rows()
    fresh = torch.linalg.vector_norm(values, dim=1).square_() * ((1 - MEMORY) / table.shape[1])
    if rows is None:
        table.addcdiv_(values, power.add_(fresh).sqrt()[:, None] + EPSILON, value=-rate)
    else:
        sizes = power.index_add_(0, rows, fresh)[rows].sqrt_() + EPSILON
        table.index_add_(0, rows, values.mul_((-rate / sizes)[:, None]))
