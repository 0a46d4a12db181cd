"""From data to vectors: numbers, rows of features, text, and structures of symbols."""

from vsa.encoders.base import Encoder
from vsa.encoders.levels import Circular, Level, Thermometer
from vsa.encoders.ngram import NGram
from vsa.encoders.powers import FractionalPower
from vsa.encoders.projection import Projection
from vsa.encoders.record import Record
from vsa.encoders.series import Series
from vsa.encoders.structures import (
    count,
    edges,
    follow,
    from_automaton,
    from_graph,
    from_mapping,
    from_sequence,
    from_set,
    from_tree,
    lookup,
    members,
    neighbors,
    roles,
    update,
)

__all__ = [
    "Circular",
    "Encoder",
    "FractionalPower",
    "Level",
    "NGram",
    "Projection",
    "Record",
    "Series",
    "Thermometer",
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
]
