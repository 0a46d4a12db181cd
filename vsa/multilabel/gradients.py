"""Backpropagation, written out so that training on a CPU needs no library for it."""

from vsa.backends import Array, namespace
from vsa.kernels.matrices import matmul
from vsa.multilabel.head import LabelHead
from vsa.multilabel.kernels.labels import fixed_gradient
from vsa.multilabel.matrices import Matrix, densified
from vsa.multilabel.network import Layer, Weights


def backpropagate(weights: Weights, layers: list[Layer], gradient: Array) -> tuple[Weights, Array]:
    """From the outputs' gradient to the weights', and to that of the first layer's products."""
    xp, gradients = namespace(gradient), {}
    for i in reversed(range(len(layers))):
        if layers[i].slopes is not None:
            gradient = gradient * layers[i].slopes
        gradients[f"bias{i}"] = xp.sum(gradient, axis=0)
        if i:
            gradients[f"layer{i}"] = matmul(layers[i - 1].outputs.mT, gradient)
            gradient = matmul(gradient, weights[f"layer{i}"].mT)
    return gradients, gradient


def fixed_logistic(head: LabelHead, bias: Array, outputs: Array, labels: Matrix) -> Array:
    """The outputs' gradient of the summed logistic loss, for a head with a codebook."""
    queries = head.queries(outputs) * head._unit
    gradient = fixed_gradient(head._table(), queries, bias, labels=labels)
    return head._output_gradient(gradient * head._unit)


def by_torch(head: LabelHead, vectors: Weights, outputs: Array, labels: Matrix) -> list[Array]:
    """The gradients of any head's mean loss, for the outputs and then any label vectors."""
    import torch

    with torch.enable_grad():
        leaves = [x.detach().requires_grad_() for x in (outputs, *vectors.values())]
        given = dict(zip(vectors, leaves[1:], strict=True))
        loss = head.loss(leaves[0], densified(labels, outputs), **given)
        return list(torch.autograd.grad(loss, leaves))
