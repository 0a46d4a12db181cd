"""The labels' scores and the logistic loss's gradient, for learned and for fixed vectors."""

from vsa.backends import Array, namespace
from vsa.kernels.matrices import matmul
from vsa.memory.index.table import LinearTable
from vsa.multilabel.kernels.layers import EPSILON, MEMORY
from vsa.multilabel.matrices import Matrix, densified
from vsa.runtime.primitive import primitive

#: So many scores are held at once.
BLOCK_SCORES = 1 << 22


@primitive("(m,d),(l,d),(l)->(m,l)", cpu="label_scores", dtypes=["float32"])
def label_scores(queries: Array, vectors: Array, bias: Array) -> Array:
    """`queries @ vectors.T + bias`. The kernel skips zeros, and wants column-major vectors."""
    return matmul(queries, vectors.mT) + bias


@primitive("(m,d),(l,d),(l),(l),(l)->(m,d),(l)", cpu="label_step", dtypes=["float32"])
def label_step(
    queries: Array,
    vectors: Array,
    bias: Array,
    power: Array,
    importance: Array,
    *,
    labels: Matrix,
    rate: float,
) -> tuple[Array, Array]:
    """Update the vectors in place by RMSprop, with one `power` a label.

    The loss is the cross-entropy of each row and label, times the label's importance, summed.
    Gives its gradients for the queries, though 0 where they are 0, and for the bias.
    """
    xp = namespace(queries)
    errors = _errors(matmul(queries, vectors.mT) + bias, labels) * importance
    gradient = xp.where(queries == 0, 0.0, matmul(errors, vectors))
    fresh = matmul(xp.mean(queries * queries, axis=1), errors * errors)
    power += (1 - MEMORY) * (fresh - power)
    vectors -= matmul(errors.mT, queries) * (rate / (xp.sqrt(power) + EPSILON))[:, None]
    return gradient, xp.sum(errors, axis=0)


@primitive("(l,d),(m,d),(l)->(m,d)", cpu="fixed_gradient", dtypes=None, in_numpy=True)
def fixed_gradient(table: LinearTable, queries: Array, bias: Array, *, labels: Matrix) -> Array:
    """The gradient for the queries of the summed cross-entropy of `table.dots(queries) + bias`."""
    step, parts = max(1, BLOCK_SCORES // table.size), []
    for start in range(0, queries.shape[0], step):
        rows = slice(start, start + step)
        parts.append(table.mix(_errors(table.dots(queries[rows]) + bias, labels[rows])))
    return namespace(queries).concat(parts)


def _errors(scores: Array, labels: Matrix) -> Array:
    """sigmoid(scores) − labels, in a form that cannot overflow."""
    return 0.5 + 0.5 * namespace(scores).tanh(0.5 * scores) - densified(labels, scores)
