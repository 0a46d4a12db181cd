"""±1 vectors at one bit an element, which is the binary spatter code.

A packed vector is ⌈d/8⌉ bytes of uint8. A bit is 1 for −1, and the first element is the lowest
bit, so binding is XOR.
"""

from vsa.arrays import broadcast_shape, ceil_div, surely
from vsa.backends import Array, backend_of
from vsa.kernels.bits import count_bits, pack_bits, unpack_signs
from vsa.operands import same_library, whole_number

__all__ = ["bind", "hamming", "pack", "unpack"]


def pack(x: Array) -> Array:
    """±1 vectors as bits.

    Parameters
    ----------
    x : array of shape (..., d)
        Of any dtype, with no value but +1 and −1.

    Returns
    -------
    uint8 array of shape (..., ⌈d/8⌉)

    Examples
    --------
    >>> vsa.packed.pack(np.array([-1, 1, -1]))
    array([5], dtype=uint8)
    """
    backend = backend_of(x)
    negative = x == -1
    if not x.ndim or surely(~backend.xp.all(negative | (x == 1))):
        raise ValueError("only vectors of +1 and −1 can be packed; normalize a bundle first")
    return pack_bits(negative)


def unpack(bits: Array, dim: int) -> Array:
    """Packed vectors as ±1 again.

    Parameters
    ----------
    bits : uint8 array of shape (..., ⌈d/8⌉)
    dim : int
        d, the number of elements that were packed.

    Returns
    -------
    int8 array of shape (..., d)

    Examples
    --------
    >>> vsa.packed.unpack(np.array([5], np.uint8), 3)
    array([-1,  1, -1], dtype=int8)
    """
    return unpack_signs(checked(bits, whole_number(dim, "dim", 1)), dim)


def bind(x: Array, key: Array) -> Array:
    """Bind packed vectors, broadcasting. Binding with the key again unbinds.

    Parameters
    ----------
    x, key : uint8 arrays of shape (..., ⌈d/8⌉)

    Returns
    -------
    uint8 array of shape (..., ⌈d/8⌉)

    Examples
    --------
    >>> x, key = vsa.packed.pack(np.array([[1, 1, -1], [-1, 1, -1]]))
    >>> vsa.packed.unpack(vsa.packed.bind(x, key), 3).tolist()
    [-1, 1, 1]
    """
    same_library(checked(x), checked(key))
    if x.shape[-1] != key.shape[-1]:
        raise ValueError(f"shapes {tuple(x.shape)} and {tuple(key.shape)} differ in length")
    broadcast_shape(x.shape, key.shape)
    return x ^ key


def hamming(x: Array, y: Array) -> Array:
    """How many elements of packed vectors differ, broadcasting. The cosine is 1 − 2·hamming/d.

    Parameters
    ----------
    x, y : uint8 arrays of shape (..., ⌈d/8⌉)

    Returns
    -------
    integer array of shape (...)

    Examples
    --------
    >>> x, y = vsa.packed.pack(np.array([[1, 1, -1], [-1, 1, 1]]))
    >>> int(vsa.packed.hamming(x, y))
    2
    """
    return count_bits(bind(x, y))


def checked(bits: Array, dim: int | None = None) -> Array:
    """`bits`, if they are packed vectors, of length `dim` if that is given."""
    backend = backend_of(bits)
    if backend.dtype_names.get(bits.dtype) != "uint8" or not bits.ndim:
        raise TypeError(f"packed vectors are uint8, not {bits.dtype}; see vsa.packed.pack")
    if dim is None:
        return bits
    if bits.shape[-1] != ceil_div(dim, 8):
        raise ValueError(
            f"{dim} bits take {ceil_div(dim, 8)} bytes, but the shape is {tuple(bits.shape)}"
        )
    if dim % 8 and surely(backend.xp.any(bits[..., -1] >> dim % 8)):
        raise ValueError(f"these packed vectors have bits set beyond their {dim} elements")
    return bits
