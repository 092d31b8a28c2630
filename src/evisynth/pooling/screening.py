"""Score tests for bias, which spare a large literature the 36 models where they find nothing."""

import numpy as np
from scipy.special import ndtr

from evisynth.core.distribution import log_normal
from evisynth.pooling.classical import Classical, obstacle
from evisynth.pooling.literature import Literature, slope_z
from evisynth.pooling.reporting import ACCOUNTS

# A Bayes factor of 3 needs a z near 2, or else a mean so uncertain that bias could be all of it.
_QUIET = 1.3
_CLEAR_EFFECT = 5.0


def shows_no_bias(literature: Literature) -> bool:
    data, sign = literature.data, literature.direction
    if obstacle(data, "reml"):
        return False
    plain = Classical(data)
    if abs(plain.summary().estimate) < _CLEAR_EFFECT * plain.wald_se():
        return False
    predictors = literature.imprecision, literature.imprecision**2
    if any(sign * slope_z(data, predictor, plain.taus) > _QUIET for predictor in predictors):
        return False

    # The excess of results beyond each step, less what the mean and τ could account for.
    sd = np.sqrt(data.se**2 + plain.taus @ plain.taus)
    fitted = sign * data.design @ plain.fit.coefficients[0]
    residual = (sign * data.y - fitted) / sd
    by_mean, by_variance = data.design / sd[:, None], (sd.min() / sd[:, None]) ** 2
    for account in ACCOUNTS:
        passed = account.passes(sign * literature.z)[1:]
        for critical, seen in zip(account.critical, passed, strict=True):
            sides = np.array([[1], [-1]] if account.two_sided else [[1]])
            limits = (critical * literature.null_se - sides * fitted) / sd
            chance, heights = ndtr(-limits).sum(axis=0), np.exp(log_normal(limits, 0.0, 1.0))
            linear = by_mean @ np.linalg.lstsq(by_mean, (sides * heights).sum(axis=0))[0]
            bend = (limits * heights).sum(axis=0) / 2
            square = by_variance @ np.linalg.lstsq(by_variance, bend)[0]
            excess = (seen - chance - linear * residual - square * (residual**2 - 1)).sum()
            variance = chance @ (1 - chance) - linear @ linear - 2 * square @ square
            if excess > _QUIET * np.sqrt(max(variance, 1e-9)):
                return False
    return True
