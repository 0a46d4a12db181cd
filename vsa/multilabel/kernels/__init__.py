"""The primitives of training and predicting. Sparse operands are options, in SciPy's CSR."""
