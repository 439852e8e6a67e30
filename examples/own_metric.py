"""A metric of your own. From this folder:

commgscan train --set metrics.vocabulary.use=own_metric:vocabulary
"""

import numpy as np

from rllib_models import Batch


def vocabulary(batch: Batch) -> float:
    """How many symbols a position uses, on average."""
    return float(np.mean([len(set(symbols)) for symbols in batch.messages.T]))
