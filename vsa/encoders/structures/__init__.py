"""Sets, mappings, sequences, trees, graphs and automata of a codebook's labels, each as a vector.

They are exact sums, so adding and subtracting them merges and removes.
"""

from vsa.encoders.structures.books import vectors_at
from vsa.encoders.structures.building import (
    from_automaton,
    from_graph,
    from_mapping,
    from_sequence,
    from_set,
    from_tree,
    roles,
)
from vsa.encoders.structures.mappings import follow, lookup, update
from vsa.encoders.structures.sets import count, edges, members, neighbors

__all__ = [
    "count",
    "edges",
    "follow",
    "from_automaton",
    "from_graph",
    "from_mapping",
    "from_sequence",
    "from_set",
    "from_tree",
    "lookup",
    "members",
    "neighbors",
    "roles",
    "update",
    "vectors_at",
]
