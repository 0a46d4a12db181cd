"""Every public name is documented, with an example that runs."""

import doctest
import inspect
from importlib import import_module

import numpy as np
import pytest

import vsa

PACKAGES = ["", *(f".{name}" for name in ["kernels", "packed", "testing", "encoders", "nn"])]
PACKAGES += [f".{name}" for name in ["classifier", "studies", "multilabel", "csps"]]
#: Plugins implement the methods of these, and the manual has their contracts.
CONTRACTS = vsa.Model, vsa.Backend, vsa.Draws


def public_objects():
    found = {}
    for package in map(import_module, ["vsa" + name for name in PACKAGES]):
        for name in package.__all__:
            own = getattr(package, name)
            if getattr(own, "__module__", "").startswith("vsa"):
                found.setdefault(own, f"{package.__name__}.{name}")
            if inspect.isclass(own) and not issubclass(own, CONTRACTS):
                for method, function in inspect.getmembers(own, inspect.isfunction):
                    is_called = method in ("__call__", "__getitem__") or method[0] != "_"
                    if is_called and function.__module__.startswith("vsa") and function.__doc__:
                        found.setdefault(function, f"{package.__name__}.{name}.{method}")
    found[vsa.memory.results.Matches] = "Matches"
    return {name: own for own, name in found.items()}


OBJECTS = public_objects()


@pytest.mark.parametrize("name", OBJECTS)
def test_docstring(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    own = OBJECTS[name]
    text = inspect.getdoc(own)
    if inspect.isfunction(own):
        parameters = set(inspect.signature(own).parameters) - {"self", "cls"}
        assert "Parameters\n---" in text or not parameters
        assert [parameter for parameter in parameters if parameter not in text] == []
    test = doctest.DocTestParser().get_doctest(text, {"np": np, "vsa": vsa}, name, None, None)
    assert test.examples or name.endswith(".forward")
    report = []
    runner = doctest.DocTestRunner(optionflags=doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE)
    assert not runner.run(test, out=report.append).failed, "".join(report)
