"""Torch layers: symbols, binding with a key, a cleanup readout, attention and encoders."""

from vsa.extras import require

require("vsa.nn", "torch")

from vsa.nn.attention import Attention  # noqa: E402
from vsa.nn.layers import Bind, Cleanup, Embedding, Encode, Unbind  # noqa: E402

__all__ = ["Attention", "Bind", "Cleanup", "Embedding", "Encode", "Unbind"]
