"""A Torch device that behaves as a GPU does, and computes on the CPU.

Its tensors call their device "meta", since Torch takes that name without any hardware.
"""

from collections import Counter
from contextlib import ExitStack, contextmanager
from unittest import mock

import torch
from torch.overrides import TorchFunctionMode
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves, tree_map, tree_map_only

from vsa import arrays
from vsa.backends import torch as backend
from vsa.backends.torch import precision

aten = torch.ops.aten
_PRODUCTS = {aten.mm, aten.bmm, aten.mv, aten.dot, aten.addmm, aten.baddbmm}
_COPIES = {aten._to_copy, aten.copy_}
_INDEXING = {aten.index, aten.index_put, aten.index_put_, aten._index_put_impl_}
_LAZY_SIGNS = torch._C.DispatchKey.Conjugate, torch._C.DispatchKey.Negative


class OnDevice(torch.Tensor):
    __torch_function__ = torch._C._disabled_torch_function_impl
    is_meta = False

    def __new__(cls, held):
        layout = {"strides": held.stride(), "storage_offset": held.storage_offset()}
        self = cls._make_wrapper_subclass(
            cls, held.shape, dtype=held.dtype, device="meta", **layout
        )
        self.held = held
        return self

    @classmethod
    def __torch_dispatch__(cls, operation, types, args=(), kwargs=None):
        raise RuntimeError("a tensor has outlived its stand-in device")

    def __repr__(self):
        return f"OnDevice({self.held})"

    def numpy(self, *, force=False):
        if not force:
            raise TypeError("can't convert a device's tensor to numpy")
        return self.detach().cpu().numpy(force=True)

    def tolist(self):
        return self.cpu().tolist()


@contextmanager
def cuda_products(precision):
    setting = torch.backends.cuda.matmul
    before, setting.fp32_precision = setting.fp32_precision, precision
    try:
        yield
    finally:
        setting.fp32_precision = before


def _is_device(name):
    return name is not None and torch.device(name).type == "meta"


def _as_tensor(x, dtype):
    return x if isinstance(x, torch.Tensor) else torch.tensor(x, dtype=dtype)


def _in_tf32(x):
    if x.dtype == torch.complex64:
        return torch.complex(_in_tf32(x.real), _in_tf32(x.imag))
    is_single = x.dtype == torch.float32
    return (x.clone().view(torch.int32) & -(1 << 13)).view(x.dtype) if is_single else x


class _Constructors(TorchFunctionMode):
    """These would skip the dispatcher, and drop the values, for a device named "meta"."""

    def __torch_function__(self, function, types, args=(), kwargs=None):
        kwargs = dict(kwargs or {})
        is_constructor = function in (torch.tensor, torch.as_tensor, torch.asarray)
        if is_constructor and _is_device(kwargs.get("device")) and type(args[0]) is not OnDevice:
            return function(*args, **kwargs | {"device": "cpu"}).to("meta")
        is_indexing = function in (torch.Tensor.__getitem__, torch.Tensor.__setitem__)
        if is_indexing and type(x := args[0]) is OnDevice:
            where = args[1] if isinstance(args[1], tuple) else (args[1],)
            where = [_as_tensor(i, None if i else int) if type(i) is list else i for i in where]
            args = x, tuple(where), *(_as_tensor(value, x.dtype) for value in args[2:])
        return function(*args, **kwargs)


class StandIn(TorchDispatchMode):
    """In this block, the device "meta" holds values and has a GPU's limits.

    It refuses operands on the host and products of integers, and rounds to TF32 where CUDA may.
    Without `float64` it is like Apple's MPS. Without `values` it only counts, at any size.
    """

    def __init__(self, float64=True, values=True):
        super().__init__()
        self.float64, self.values = float64, values
        self.reset()

    def reset(self):
        #: How often each operation has run, views included.
        self.operations = Counter()
        self.uploads = self.downloads = 0
        #: The bytes of the largest new tensor.
        self.largest = 0

    def __enter__(self):
        depth = torch._C._len_torch_dispatch_stack
        self._stack = stack = ExitStack()
        for owner, name, value in [
            (torch._C, "_len_torch_dispatch_stack", lambda: max(depth() - 1, 0)),  # No tracer.
            (backend, "_PLAIN_TYPES", (*backend._PLAIN_TYPES, OnDevice)),
            (backend, "_WITHOUT_FLOAT64", () if self.float64 else ("meta",)),
            (precision, "_PRODUCTS", precision._PRODUCTS | {"meta": torch.backends.cuda.matmul}),
        ]:
            stack.enter_context(mock.patch.object(owner, name, value))
        stack.enter_context(_Constructors())
        arrays._kept_constant.cache_clear()
        stack.callback(arrays._kept_constant.cache_clear)
        return super().__enter__()

    def __exit__(self, *error):
        super().__exit__(*error)
        self._stack.close()

    def __torch_dispatch__(self, operation, types, args=(), kwargs=None):
        kwargs, name = dict(kwargs or {}), operation.overloadpacket
        tensors = [x for x in tree_leaves((args, kwargs)) if isinstance(x, torch.Tensor)]
        ours = {id(x.held): x for x in tensors if isinstance(x, OnDevice)}
        if not (ours or _is_device(kwargs.get("device"))):
            return operation(*args, **kwargs)
        self.operations[name.__name__] += 1
        is_number = name is aten._local_scalar_dense
        leaves = kwargs.get("device") is not None and not _is_device(kwargs["device"])
        leaves |= name is aten.copy_ and not isinstance(args[0], OnDevice)
        self.downloads += leaves or is_number or name in (aten.nonzero, aten.equal)
        if any(x.ndim and not isinstance(x, OnDevice) for x in tensors) and not leaves:
            if name not in _COPIES and not (name in _INDEXING and isinstance(args[0], OnDevice)):
                raise RuntimeError(f"{name} expected all tensors to be on the same device")
            self.uploads += 1
        if name in _PRODUCTS and not (args[0].is_floating_point() or args[0].is_complex()):
            raise NotImplementedError(f"{name} is not implemented for {args[0].dtype}")
        if is_number and not self.values:
            return False

        if kwargs.get("device") is not None:
            kwargs["device"] = "cpu" if self.values else "meta"
        args, kwargs = tree_map_only(OnDevice, lambda x: x.held, (args, kwargs))
        setting = torch.backends.cuda.matmul if name in _PRODUCTS else torch.backends.cudnn.conv
        if (name in _PRODUCTS or name is aten.convolution) and setting.fp32_precision == "tf32":
            args = tree_map_only(torch.Tensor, _in_tf32, args)
        with ExitStack() as stack:  # The held tensors keep their own lazy conjugates.
            for key in _LAZY_SIGNS:
                stack.enter_context(torch._C._SetExcludeDispatchKeyGuard(key, False))
            result = operation(*args, **kwargs)

        def placed(x):
            if leaves or not isinstance(x, torch.Tensor):
                return x
            if not self.float64 and x.dtype in (torch.float64, torch.complex128):
                raise TypeError(f"{name} needs float64, which this device lacks")
            if id(x) in ours and operation._schema.is_mutable:
                return ours[id(x)]
            if not (operation.is_view or name is aten._unsafe_view):
                self.largest = max(self.largest, x.nbytes)
            return OnDevice(x)

        return tree_map(placed, result)
