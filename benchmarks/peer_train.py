"""What `tallybayes train` replaces: pandas and scikit-learn, from a CSV to a saved model."""

import pickle
import sys
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.special import softmax
from sklearn.naive_bayes import CategoricalNB, GaussianNB
from sklearn.preprocessing import OrdinalEncoder


class MixedNB:
    """GaussianNB on the numbers and CategoricalNB on the encoded strings, with the prior counted once."""

    def __init__(self, numbers, strings):
        self.numbers, self.strings = numbers, strings

    def fit(self, X, y):
        self.encoder = OrdinalEncoder(dtype=np.int64)
        self.categorical = CategoricalNB().fit(self.encoder.fit_transform(X[self.strings]), y)
        self.gaussian = GaussianNB(var_smoothing=0).fit(X[self.numbers].to_numpy(), y)
        return self

    def predict_proba(self, X):
        joint = self.categorical.predict_joint_log_proba(self.encoder.transform(X[self.strings]))
        joint += self.gaussian.predict_joint_log_proba(X[self.numbers].to_numpy())
        return softmax(joint - self.categorical.class_log_prior_, axis=1)


if __name__ == "__main__":
    frame = pd.read_csv(sys.argv[1])
    labels = frame.pop("label")
    numbers = list(frame.select_dtypes("number"))
    model = MixedNB(numbers, [name for name in frame if name not in numbers]).fit(frame, labels)
    Path(sys.argv[2]).write_bytes(pickle.dumps(vars(model)))
