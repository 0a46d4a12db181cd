"""A scikit-learn classifier and regressor over hypervectors."""

from vsa.extras import require

require("vsa.classifier", "sklearn")

from vsa.classifier.estimator import HDClassifier  # noqa: E402
from vsa.classifier.regressor import HDRegressor  # noqa: E402

__all__ = ["HDClassifier", "HDRegressor"]
