"""Attention by binding (Alam et al. 2023), whose cost is linear in the sequence's length."""

from math import sqrt

import torch

from vsa.kernels.matrices import matmul
from vsa.kernels.similarity import rescale
from vsa.nn.layers import check_space
from vsa.operands import whole_number
from vsa.space import Space


class Attention(torch.nn.Module):
    """Self-attention through one bundle: (..., tokens, d) to (..., tokens, d).

    Learned projections give each token a key, a value and a query. The values are bound to the
    keys and bundled, and each query unbinds its answer from that bundle. Every token sees all
    the others, so the layer is not causal.

    Parameters
    ----------
    space : Space
        Its model binds, and its dimension d is the layer's width.
    heads : int
        Each has a bundle of its own, of a dimension d / heads that the model must take.

    Examples
    --------
    >>> import torch
    >>> attention = vsa.nn.Attention(vsa.Space("hlb", 64), heads=2)
    >>> is_padding = torch.arange(10) >= torch.tensor([[10], [6]])
    >>> attention(torch.randn(2, 10, 64), is_padding).shape
    torch.Size([2, 10, 64])
    """

    def __init__(self, space: Space, heads: int = 1) -> None:
        super().__init__()
        check_space(space)
        space.model.require("Attention", "linear", "additive")
        self.space, self.heads = space, whole_number(heads, "heads", 1)
        if space.dim % heads:
            raise ValueError(f"{heads} heads cannot share a dimension of {space.dim} evenly")
        try:
            self._head = Space(space.source, space.dim // heads, backend="torch", **space.options)
        except ValueError as error:
            raise ValueError(f"each of {heads} heads has a space of its own, but {error}") from None
        width = space.dim * (2 if space.operands.is_complex else 1)
        self.queries, self.keys, self.values, self.output = (
            torch.nn.Linear(width, width) for _ in range(4)
        )

    def forward(self, x: torch.Tensor, padding_mask: torch.Tensor | None = None) -> torch.Tensor:
        """Attend.

        Parameters
        ----------
        x : tensor of shape (..., tokens, d)
        padding_mask : bool tensor of shape (..., tokens), optional
            True for the tokens to ignore, like `key_padding_mask` in Torch's own attention.

        Returns
        -------
        tensor of shape (..., tokens, d)
            In a complex space, it is complex if `x` is.
        """
        _, x = self.space.operands.one(x)
        if x.ndim < 2:
            raise ValueError(f"attention takes a shape (..., tokens, d), not {tuple(x.shape)}")
        if padding_mask is None:
            padding_mask = torch.zeros(x.shape[:-1], dtype=torch.bool, device=x.device)
        elif padding_mask.dtype != torch.bool or padding_mask.shape != x.shape[:-1]:
            given = f"{padding_mask.dtype} of shape {tuple(padding_mask.shape)}"
            raise ValueError(f"the mask is bool of shape {tuple(x.shape[:-1])}, not {given}")
        else:
            x = x.masked_fill(padding_mask[..., None], 0)  # Padding may hold anything, even NaN.
        head, is_complex = self._head, self.space.operands.is_complex
        rows = torch.view_as_real(x + 0j).flatten(-2) if is_complex else x
        queries, keys, values = (
            self._split(_linear(own, rows)) for own in (self.queries, self.keys, self.values)
        )

        size = sqrt(head.model.energy)
        # The weights give the bundle the same length, however many tokens it holds.
        present = (~padding_mask).to(rows.dtype)
        weights = present * present.sum(-1, keepdim=True).clamp(min=1).rsqrt()
        pairs = values * weights[..., None, None], rescale(keys, size)
        bundle = head.bind_bundle(*(side.transpose(-3, -2) for side in pairs))
        # Learned queries are not of the model's own kind, so dividing by them would add noise.
        answers = head.adjoint(bundle[..., None, :, :], rescale(queries, size)).flatten(-2)

        if not is_complex:
            return _linear(self.output, answers)
        parts = _linear(self.output, torch.view_as_real(answers).flatten(-2))
        parts = parts.reshape(*x.shape, 2)
        return torch.view_as_complex(parts) if x.is_complex() else parts[..., 0]

    def extra_repr(self) -> str:
        return f"{self.space.name!r}, {self.space.dim}, heads={self.heads}"

    def _split(self, rows: torch.Tensor) -> torch.Tensor:
        """Real rows as vectors of each head: (..., tokens, heads, d / heads)."""
        if self.space.operands.is_complex:
            return torch.view_as_complex(
                rows.reshape(*rows.shape[:-1], self.heads, self._head.dim, 2)
            )
        return rows.reshape(*rows.shape[:-1], self.heads, self._head.dim)


def _linear(layer: torch.nn.Linear, x: torch.Tensor) -> torch.Tensor:
    """`layer(x)`, on the tuned product if that is float32 on the CPU."""
    if not (x.is_cpu and x.dtype == layer.weight.dtype == torch.float32):
        return layer.forward(x)
    return matmul(x.reshape(-1, x.shape[-1]), layer.weight.mT).reshape(x.shape) + layer.bias
