"""Whether one classifier's lead over another is more than luck."""

import numpy as np
from scipy.special import bdtrc


def sign_test(first_correct: np.ndarray, second_correct: np.ndarray) -> float:
    """One-sided p-value that the first is better, from the rows that only one gets right."""
    wins = int(np.sum(first_correct & ~second_correct))
    losses = int(np.sum(second_correct & ~first_correct))
    return float(bdtrc(wins - 1, wins + losses, 0.5)) if wins else 1.0
