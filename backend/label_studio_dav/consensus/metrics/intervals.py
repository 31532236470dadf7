"""How far a share that was measured on a sample can be from the true one."""

from scipy.special import betaincinv


def share_interval(right: float, total: float, level: float = 0.95) -> tuple[float, float]:
    """The Clopper-Pearson interval, which holds the true share at least as often as `level` at any sample size."""
    tail = (1 - level) / 2
    low = betaincinv(right, total - right + 1, tail) if right > 0 else 0.0
    high = betaincinv(right + 1, total - right, 1 - tail) if right < total else 1.0
    return float(low), float(high)
