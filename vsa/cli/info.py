"""`vsa info`."""

import inspect
from importlib.metadata import version
from typing import Any

from vsa.backends import available_backends, get_backend
from vsa.cli.output import AsJson, print_json, print_table
from vsa.registry import all_plugins
from vsa.runtime import cuda
from vsa.runtime.primitive import kernel_choice
from vsa.runtime.threads import get_num_threads


def info(as_json: AsJson = False) -> None:
    """List the models, backends, devices and kernels in use."""
    plugins = all_plugins()
    models = [
        {
            "name": plugin.name,
            "package": plugin.distribution,
            "summary": (inspect.getdoc(plugin.model) or "").partition("\n")[0],
        }
        for plugin in plugins
        if plugin.model
    ]
    problems = [
        {"name": plugin.name, "package": plugin.distribution, "problem": plugin.problem}
        for plugin in plugins
        if plugin.problem
    ]
    backends: list[dict[str, Any]] = [
        {
            "name": name,
            "version": __import__(name).__version__,
            "devices": get_backend(name).devices(),
        }
        for name in available_backends()
    ]
    kernels = {**kernels_in_use(), "threads": get_num_threads()}
    if as_json:
        found = {"models": models, "problems": problems, "backends": backends, "kernels": kernels}
        print_json({"version": version("vsa"), **found})
        return
    print_table(f"vsa {version('vsa')}", ["model", "package", ""], [[*m.values()] for m in models])
    if problems:
        print_table("Problems", ["model", "package", ""], [[*p.values()] for p in problems])
    rows = [[found["name"], found["version"], ", ".join(found["devices"])] for found in backends]
    print_table("Backends", ["backend", "version", "devices"], rows)
    print_table("Kernels", ["for", "in use"], list(kernels.items()))


def kernels_in_use() -> dict[str, str]:
    """What runs the primitives, for each kind of device."""
    cpu, search, gpu = "portable", "matrix products", "portable"
    if kernel_choice() != "portable":
        from vsa.memory.index.cpu.panels import BYTE_PRODUCTS
        from vsa.runtime.cpu.compiler import VECTOR_BYTES

        cpu = f"Numba, {8 * VECTOR_BYTES}-bit vectors"
        search = f"8-bit screening with {BYTE_PRODUCTS}" if BYTE_PRODUCTS else search
    if kernel_choice() == "cuda":
        gpu = f"portable, since {why}" if (why := cuda.obstacle()) else "Triton"
    return {"cpu": cpu, "cpu search": search, "gpu": gpu}
