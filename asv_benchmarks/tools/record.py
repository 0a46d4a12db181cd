"""Recording a commit's results, with the hardware and the libraries' versions."""

import json
import os
import platform
import re
import shutil
import sys
from importlib.metadata import distributions

from asv_benchmarks.tools.runs import RESULTS, built, git, values
from vsa.backends import installed_backends
from vsa.runtime.threads import get_num_threads

_LIBRARIES = re.compile(r"numpy|numba|torch|triton|jax|cupy.*|torch.hd|fht.cpu|faiss.cpu")


def this_machine(name: str | None = None, cuda_kernels: bool = False) -> dict[str, str]:
    """asv's description of the machine, named after its hardware and not after its host."""
    from asv.machine import Machine

    machine = Machine.get_defaults() | {"os": platform.system(), "num_cpu": str(get_num_threads())}
    if "torch" in installed_backends():
        import torch

        if torch.cuda.is_available():
            machine["cpu"] += f" with {torch.cuda.get_device_name()}"
    machine["ram"] = f"{int(machine['ram']) / 2**30:.0f} GiB" if machine["ram"].isdecimal() else ""
    default = f"{machine['cpu']} {machine['num_cpu']} cores"
    name = re.sub(r"[^a-z0-9]+", "-", (name or default).lower()).strip("-")
    if cuda_kernels:
        name, machine["cpu"] = f"{name}-triton", f"{machine['cpu']} and VSA_KERNELS=cuda"
    return {**machine, "machine": name}


def library_versions() -> dict[str, str]:
    return {d.name.lower(): d.version for d in distributions() if _LIBRARIES.fullmatch(d.name)}


def record(revision: str, name: str | None, profile: str, cuda_kernels: bool) -> None:
    if changes := git("status", "--porcelain", "--", ".", ":!asv_benchmarks/results"):
        sys.exit(f"Results belong to a commit, but the tree has changes. Commit them:\n{changes}")
    machine = this_machine(name, cuda_kernels)
    with built(revision) as build:
        results = build.run(machine, [], profile, VSA_KERNELS="cuda" if cuda_kernels else "auto")
        folder = RESULTS / machine["machine"]
        folder.mkdir(parents=True, exist_ok=True)
        shutil.copy(build.results / "benchmarks.json", RESULTS)
        shutil.copy(build.results / machine["machine"] / "machine.json", folder)
    # asv names an existing environment after the interpreter's path, and records no versions.
    python = ".".join(platform.python_version_tuple()[:2])
    results |= {"env_name": f"py{python}", "python": python, "requirements": library_versions()}
    results["params"] = {**machine, "python": python}
    results["env_vars"] = {"VSA_BENCH_PROFILE": profile}
    target = folder / f"{build.commit[:8]}-py{python}.json"
    target.write_text(json.dumps(results) + "\n")
    print(f"Recorded {os.path.relpath(target)}")
    if failed := [case for case, value in values(results).items() if value is None]:
        sys.exit(f"{len(failed)} benchmarks failed, such as {failed[0]}")
