"""The gradients of one batch, in time that follows its nonzeros and not the tables' sizes."""

from typing import NamedTuple, cast

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import embedding_bag

from vsa.memory.index.hadamard import HadamardTable
from vsa.multilabel.head import LabelHead
from vsa.multilabel.kernels import shift_gradients
from vsa.multilabel.matrices import Matrix, used_columns
from vsa.multilabel.network import Network, Weights, label_weights
from vsa.runtime.primitive import kernel_choice
from vsa.runtime.threads import run_ranges

#: With more learned labels than this, a batch meets its own and a sample of the others.
SAMPLED_ABOVE, NEGATIVES = 8192, 2048
#: So many scores are held at once.
BLOCK_SCORES = 1 << 22


class Gradient(NamedTuple):
    """The gradient of a weight or of some of its `rows`; or else it is `inputs.T @ values`."""

    values: Tensor
    rows: Tensor | None = None
    inputs: Matrix | None = None

    def by_rows(self) -> tuple[Tensor, Tensor | None]:
        """The values multiplied out, and their rows unless those are all."""
        if self.inputs is None:
            return self.values, self.rows
        if self.inputs.nnz >= 2 * self.inputs.shape[1]:
            return multiply(self.inputs.T, self.values), None
        used, inputs = used_columns(self.inputs)
        return multiply(inputs.T, self.values), torch.from_numpy(used).to(self.values.device)


def is_dense(matrix: Matrix) -> bool:
    """Whether a product is quicker without the sparsity."""
    return bool(matrix.nnz >= 0.15 * matrix.shape[0] * matrix.shape[1])


def multiply(matrix: Matrix, table: Tensor) -> Tensor:
    """A SciPy sparse array times a tensor."""
    if is_dense(matrix):
        return dense(matrix, table) @ table
    matrix = matrix.tocsr()
    indices, offsets, values = (
        torch.from_numpy(part).to(table.device)
        for part in (matrix.indices, matrix.indptr[:-1], matrix.data)
    )
    return embedding_bag(indices, table, offsets, mode="sum", per_sample_weights=values)


def dense(matrix: Matrix, like: Tensor) -> Tensor:
    return torch.from_numpy(matrix.toarray()).to(like.device)


def batch_gradients(
    network: Network, weights: Weights, features: Matrix, labels: Matrix, rng: np.random.Generator
) -> dict[str, Gradient]:
    """The gradient of the head's loss for each weight that is trained."""
    settings, table = network.settings, weights["layer0"]
    leaves = {name: weight.detach() for name, weight in weights.items() if name != "layer0"}
    chosen, importance = None, None
    if settings.objective == "logistic" and "vectors" in leaves and labels.shape[1] > SAMPLED_ABOVE:
        chosen, importance, labels = _sample(labels, rng, table)
        leaves |= {name: x.index_select(0, chosen) for name, x in label_weights(leaves).items()}
    # With fixed vectors the bias stays at the labels' prior, so nothing is trained for each label.
    trained = [name for name in leaves if name != "bias" or settings.learns_vectors]
    for name in trained:
        leaves[name].requires_grad_()
    products = multiply(features, table).requires_grad_()
    outputs = network.outputs(leaves, products, lambda x: _drop(x, settings.dropout, rng))
    if settings.objective == "paper":
        loss = network.head.loss(outputs, dense(labels, table), **label_weights(leaves))
        torch.autograd.backward(loss)
    elif settings.head == "hadamard" and table.is_cpu and kernel_choice() != "portable":
        _hadamard_backward(network.head, leaves["bias"], outputs, labels)
    else:
        _logistic_backward(network, label_weights(leaves), outputs, labels, importance)
    gradients = {
        name: Gradient(leaves[name].grad, chosen if name in label_weights(leaves) else None)
        for name in trained
    }
    return gradients | {"layer0": Gradient(cast(Tensor, products.grad), inputs=features)}


def _logistic_backward(
    network: Network, head: Weights, outputs: Tensor, labels: Matrix, importance: Tensor | None
) -> None:
    """Backpropagate sigmoid(scores) − labels, without the loss itself or dense labels."""
    count, size = labels.shape
    step = count if "vectors" in head else max(1, BLOCK_SCORES // size)
    cut = outputs.detach().requires_grad_()
    for start in range(0, count, step):
        scores = network.head.scores(cut[start : start + step], **head)
        errors = scores.detach().sigmoid()
        rows, columns = (labels if step >= count else labels[start : start + step]).tocoo().coords
        errors[torch.from_numpy(rows), torch.from_numpy(columns)] -= 1
        torch.autograd.backward(
            scores, errors.mul_(1 / count if importance is None else importance / count)
        )
    torch.autograd.backward(outputs, cut.grad)


def _hadamard_backward(head: LabelHead, bias: Tensor, outputs: Tensor, labels: Matrix) -> None:
    """`_logistic_backward` for a `HadamardCodebook`, with no row's scores in memory."""
    table = cast(HadamardTable, head._table())
    spectra = table.query_spectra(head.queries(outputs)) * head._unit
    gradients, (count, n) = spectra.new_zeros(spectra.shape), spectra.shape
    arrays = (x.detach().numpy().ravel() for x in (gradients, spectra, table.stored, bias))
    kernel = shift_gradients[labels.indices.dtype]
    run_ranges(kernel, count, count * bias.nbytes, *arrays, labels.indptr, labels.indices, n, 1.0)
    torch.autograd.backward(spectra, gradients / count)


def _sample(
    labels: Matrix, rng: np.random.Generator, like: Tensor
) -> tuple[Tensor, Tensor, Matrix]:
    """The batch's labels and random others, weighted so that the gradient is unbiased."""
    chosen, kept = used_columns(labels, rng.choice(labels.shape[1], NEGATIVES, replace=False))
    importance = np.full(chosen.size, labels.shape[1] / NEGATIVES, np.float32)
    importance[kept.indices] = 1
    return torch.from_numpy(chosen).to(like.device), like.new_tensor(importance), kept


def _drop(x: Tensor, rate: float, rng: np.random.Generator) -> Tensor:
    """Dropout from NumPy's bytes, which is quicker than Torch's on a CPU and needs no state."""
    if not (threshold := min(round(256 * rate), 255)):
        return x
    draws = rng.bit_generator.random_raw(-(-x.numel() // 8)).view(np.uint8)[: x.numel()]
    kept = torch.from_numpy((draws >= threshold).view(np.uint8)).to(x.device).view(x.shape)
    return x * kept.float().mul_(256 / (256 - threshold))
