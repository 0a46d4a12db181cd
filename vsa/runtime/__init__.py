"""How a primitive runs: its declaration, threads and blocks."""
