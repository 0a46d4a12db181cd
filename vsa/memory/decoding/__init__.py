"""Joint decoding: the values of a bundle of pairs, and the members of a set."""
