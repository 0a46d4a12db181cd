"""The experiments of the HLB paper and of reading back, for any model on any backend."""

from vsa.studies.algebra import noise, similarity, stability
from vsa.studies.curves import Curve, Settings
from vsa.studies.factoring import factoring
from vsa.studies.recall import capacity, retrieval

__all__ = [
    "Curve",
    "Settings",
    "capacity",
    "factoring",
    "noise",
    "retrieval",
    "similarity",
    "stability",
]
