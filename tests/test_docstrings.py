"""Every name that users call has a numpydoc docstring, with an example that runs."""

import doctest
import inspect
import re
from importlib import import_module
from typing import TypeAliasType

import numpy as np
import pytest

import vsa
from vsa.memory.factoring import Factors
from vsa.memory.results import Decoded, Matches

PACKAGES = ["kernels", "packed", "testing", "encoders", "nn"]
PACKAGES += ["classifier", "studies", "multilabel", "csps"]
#: These are implemented rather than called, and the manual has their contracts.
CONTRACTS = vsa.Model, vsa.Backend, vsa.Draws
#: What scikit-learn and Torch call.
PROTOCOLS = {"Encoder.fit", "fit_transform", "get_params", "set_params", "forward", "extra_repr"}
#: What only vsa makes or calls.
HELPERS = {"Settings.floating", "Settings.space", "Scheme", "Secret", "Client.scores"}
HELPERS |= {"Images.checksum", "Images.matching", "Images.sample"}
EXEMPT = PROTOCOLS | HELPERS
#: One sentence gives their arguments and result.
WITHOUT_SECTIONS = {"Host.__call__", "Images.split", "available_schemes"}


def is_checked(own):
    is_ours = (getattr(own, "__module__", None) or "").startswith("vsa")
    is_alias = isinstance(own, TypeAliasType)
    return is_ours and not is_alias and not {own.__name__, own.__qualname__} & EXEMPT


def methods(cls):
    for name, method in inspect.getmembers(cls, inspect.isroutine):
        is_documented_operator = name in ("__call__", "__getitem__") and method.__doc__
        if (name[0] != "_" or is_documented_operator) and is_checked(method):
            yield name, method


def public_objects():
    """Each object once, with its name and, for a method, its class."""
    found = {result: (result.__name__, None) for result in (Matches, Decoded, Factors)}
    for package in [vsa, *(import_module(f"vsa.{name}") for name in PACKAGES)]:
        for name in package.__all__:
            if not is_checked(own := getattr(package, name)):
                continue
            found.setdefault(own, (f"{package.__name__}.{name}", None))
            if inspect.isclass(own) and not issubclass(own, CONTRACTS):
                for method_name, method in methods(own):
                    found.setdefault(method, (f"{package.__name__}.{name}.{method_name}", own))
    return [pytest.param(own, cls, id=name) for own, (name, cls) in found.items()]


def parameters(own):
    return set(inspect.signature(own).parameters) - {"self"}


def listed_parameters(text):
    if section := re.search(
        r"^Parameters\n-+\n(.*?)(^\w+\n---|\Z)", text, re.MULTILINE | re.DOTALL
    ):
        names = re.findall(r"^[^\s:][^:\n]*", section[1], re.MULTILINE)
        return set(re.findall(r"\w+", " ".join(names)))
    return None


@pytest.mark.parametrize(("own", "cls"), public_objects())
def test_docstring(own, cls, tmp_path, monkeypatch):
    text = inspect.getdoc(own)
    assert text
    if inspect.isclass(own):  # A class that users never construct lists no parameters.
        assert (listed := listed_parameters(text)) is None or listed == parameters(own)
    elif own.__qualname__ not in WITHOUT_SECTIONS:
        assert (listed_parameters(text) or set()) == parameters(own)
        assert "Returns\n---" in text or inspect.signature(own).return_annotation is None

    test = doctest.DocTestParser().get_doctest(text, {"np": np, "vsa": vsa}, "example", None, None)
    call = ")(" if own.__name__ == "__call__" else f".{own.__name__}("
    assert test.examples or (cls and call in cls.__doc__), "neither it nor its class shows a call"
    monkeypatch.chdir(tmp_path)
    report = []
    runner = doctest.DocTestRunner(optionflags=doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE)
    assert not runner.run(test, out=report.append).failed, "".join(report)
