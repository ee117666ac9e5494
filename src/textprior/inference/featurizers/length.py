"""How long a text is."""

import numpy as np

from textprior.inference.dataset import Dataset
from textprior.inference.featurizers.base import FeatureBlock, Featurizer


class Length(Featurizer):
    kind = "length"

    def transform(self, data: Dataset) -> FeatureBlock:
        return FeatureBlock(np.log1p(data.tokens(self.column).lengths, dtype=np.float32)[:, None])
