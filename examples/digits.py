"""Writes digits.npz, for `commgscan train --game reference --data digits.npz`.

The images are the test part of "Optical Recognition of Handwritten Digits" by E. Alpaydin and C. Kaynak (1998), from
the UCI Machine Learning Repository, under CC BY 4.0, as scikit-learn ships them.
"""

import numpy as np
from sklearn.datasets import load_digits

digits = load_digits()
np.savez("digits.npz", features=digits.images, digit=digits.target)
np.savez("unlabelled-digits.npz", features=digits.images)
