"""A calibrator: beta calibration (Kull, Silva Filho and Flach, 2017)."""

import numpy as np
from sklearn.linear_model import LogisticRegression

import vlmcal


@vlmcal.register.calibrator("beta")
class Beta:
    class Settings(vlmcal.Settings):
        clip: float = 0.001  # a confidence is often exactly 0 or 1

    def fit(self, confidence, correct):
        self.model = LogisticRegression(C=100).fit(self.logs(confidence), correct)
        return self

    def transform(self, confidence):
        return self.model.predict_proba(self.logs(confidence))[:, 1]

    def logs(self, confidence):
        clipped = np.clip(confidence, self.settings.clip, 1 - self.settings.clip)
        return np.column_stack([np.log(clipped), -np.log1p(-clipped)])
