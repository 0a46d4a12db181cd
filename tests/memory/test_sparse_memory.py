import numpy as np
import pytest
from support import close, cosine, host

import vsa


@pytest.mark.parametrize("name", ["hrr", "fhrr"])
def test_against_dense_matrices(eager, name):
    space = eager.space(name, 64)
    memory = vsa.SparseMemory(space, 300, active=7)
    keys, values, queries = (space.random(40) for _ in range(3))

    def activity(x):
        scores = cosine(host(x)[:, None], memory.addresses.vectors)
        return scores >= np.sort(scores)[:, [-7]]

    memory.write(keys, values)
    memory.write(keys, values[0, :])
    memory.write(keys[:0, :], values[:0, :])
    found = memory.read(queries)
    assert type(found) is type(queries)
    close(found, activity(queries) @ (activity(keys).T @ (host(values) + host(values)[0])) / 7)
    assert memory.read(queries[:0, :]).shape == (0, 64)


def test_repeated_reading_cleans_noisy_keys_and_survives_saving(tmp_path, rng):
    space = vsa.Space("map-b", 256, seed=0, dtype="int8")
    memory, items = vsa.SparseMemory(space, 3000), space.random(25)
    memory.write(items, items)
    vsa.save(memory, tmp_path / "memory")
    memory = vsa.load(tmp_path / "memory", vsa.SparseMemory)
    found = np.where(rng.random(items.shape) < 0.1, -items, items)
    for _ in range(3):
        found = space.normalize(memory.read(found))
    close(found, items, 0)
    memory.write(items, -items)
    assert not memory.counters.any()


def test_bad_input_changes_nothing():
    space = vsa.Space("hlb", 8, seed=0)
    memory, x = vsa.SparseMemory(space, 10), space.random(2)
    bad = x * [[1], [np.nan]]
    for keys, values in ((bad, x), (x, bad)):
        with pytest.raises(ValueError, match="NaN"):
            memory.write(keys, values)
    assert not memory.counters.any()
    assert np.isnan(memory.read(bad)).all(axis=1).tolist() == [False, True]
    memory.addresses.remove(0)
    with pytest.raises(ValueError, match="has changed"):
        memory.read(x)
