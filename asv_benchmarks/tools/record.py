"""Recording a commit's results, with the hardware and the libraries' versions."""

import json
import os
import platform
import re
import shutil
import subprocess
import sys
from importlib.metadata import distributions

from asv_benchmarks.tools.runs import RESULTS, built, git, values
from vsa.backends import installed_backends
from vsa.runtime.threads import get_num_threads

_LIBRARIES = re.compile(r"numpy|numba|torch|triton|jax|cupy.*|torch.hd|fht.cpu|faiss.cpu")

#: Holds us and every peer to the instructions of a laptop without AVX-512.
AVX2 = {
    "NUMBA_CPU_NAME": "haswell",
    "NUMBA_CPU_FEATURES": "+avx,+avx2,+fma,+f16c,+bmi2,+popcnt",
    "NPY_DISABLE_CPU_FEATURES": "X86_V4 AVX512_ICL AVX512_SPR",
    "OPENBLAS_CORETYPE": "Haswell",
    "FAISS_OPT_LEVEL": "avx2",
    "FAISS_SIMD_LEVEL": "AVX2",
    "ATEN_CPU_CAPABILITY": "avx2",
    "MKL_ENABLE_INSTRUCTIONS": "AVX2",
    "ONEDNN_MAX_CPU_ISA": "AVX2",
    "XLA_FLAGS": "--xla_cpu_max_isa=AVX2",
}
_KERNELS_IN_USE = """if True:
    import contextlib, threadpoolctl
    from vsa.cli.info import kernels_in_use
    with contextlib.suppress(ImportError):
        import faiss
    blas = [own for own in threadpoolctl.threadpool_info() if "architecture" in own]
    used = [f"OpenBLAS {own['version']} for {own['architecture']}" for own in blas]
    print("; ".join([kernels_in_use()["cpu"], kernels_in_use()["cpu search"], *sorted(used)]))
"""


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
    machine["cpu"] = name or machine["cpu"]  # Virtual machines give unlike processors one name.
    name = re.sub(r"[^a-z0-9]+", "-", (name or default).lower()).strip("-")
    if cuda_kernels:
        name, machine["cpu"] = f"{name}-triton", f"{machine['cpu']} and VSA_KERNELS=cuda"
    return {**machine, "machine": name}


def library_versions() -> dict[str, str]:
    return {d.name.lower(): d.version for d in distributions() if _LIBRARIES.fullmatch(d.name)}


def best_settings() -> dict[str, str]:
    """The OpenBLAS inside faiss does not know recent processors, and would use SSE3 on them."""
    from vsa.runtime.cpu.compiler import FEATURES

    if "+avx2" not in FEATURES:
        return {}
    return {"OPENBLAS_CORETYPE": "SkylakeX" if "+avx512f" in FEATURES else "Haswell"}


def record(
    revision: str,
    name: str | None,
    profile: str,
    patterns: list[str],
    cuda_kernels: bool,
    avx2: bool,
) -> None:
    if changes := git("status", "--porcelain", "--", ".", ":!asv_benchmarks/results"):
        sys.exit(f"Results belong to a commit, but the tree has changes. Commit them:\n{changes}")
    machine = this_machine(name, cuda_kernels)
    if avx2:
        machine["machine"] += "-avx2"
        machine["cpu"] += " held to AVX2"
    settings = (AVX2 if avx2 else best_settings()) | {
        "VSA_KERNELS": "cuda" if cuda_kernels else "auto"
    }
    with built(revision) as build:
        results = build.run(machine, patterns, profile, **settings)
        folder = RESULTS / machine["machine"]
        folder.mkdir(parents=True, exist_ok=True)
        shutil.copy(build.results / "benchmarks.json", RESULTS)
        shutil.copy(build.results / machine["machine"] / "machine.json", folder)
    # asv names an existing environment after the interpreter's path, and records no versions.
    python = ".".join(platform.python_version_tuple()[:2])
    results |= {"env_name": f"py{python}", "python": python, "requirements": library_versions()}
    results["params"] = {**machine, "python": python}
    command = [sys.executable, "-c", _KERNELS_IN_USE]
    kernels = subprocess.check_output(command, env=os.environ | settings, text=True).strip()
    results["env_vars"] = {"VSA_BENCH_PROFILE": profile, "kernels": kernels}
    target = folder / f"{build.commit[:8]}-py{python}.json"
    target.write_text(json.dumps(results) + "\n")
    print(f"Recorded {os.path.relpath(target)}")
    if failed := [case for case, value in values(results).items() if value is None]:
        sys.exit(f"{len(failed)} benchmarks failed, such as {failed[0]}")
