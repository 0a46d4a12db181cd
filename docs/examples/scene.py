"""A scene as one vector, its objects' places read back, and its map: python scene.py FILE.png."""

import sys

import numpy as np
from matplotlib.figure import Figure

import vsa

if len(sys.argv) != 2:
    sys.exit(__doc__)

space = vsa.Space("fhrr", 2048, seed=0)
place = vsa.encoders.FractionalPower(space, 2, bandwidth=0.5, kernel="hexagonal")
objects = {"cup": (-3.0, 2.5), "lamp": (1.2, 3.3), "cat": (2.4, -1.7), "book": (-0.8, -3.1)}
scene = space.bind_bundle(place(list(objects.values())), space[objects])

traces = space.unbind(scene, space[objects])
found = place.decode(traces, -5, 5)

ticks = np.linspace(-5, 5, 61)
grid = place(np.stack(np.meshgrid(ticks, ticks), axis=-1))
figure = Figure(figsize=(10, 2.8), layout="constrained")
panels = figure.subplots(1, len(objects), sharey=True)
for name, trace, (x, y), axes in zip(objects, traces, found, panels, strict=True):
    print(f"{name}: put at {objects[name]}, found at ({x:.2f}, {y:.2f})")
    axes.pcolormesh(ticks, ticks, space.similarity(trace, grid))
    axes.plot(x, y, "r+")
    axes.set(title=name, aspect="equal")
figure.savefig(sys.argv[1], dpi=80)
