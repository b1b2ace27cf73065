"""Electrical distance, from the voltages alone: those of near neighbours move alike."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from gridgene.warning.signature.channels import Channels

_MODES = 24
_POWER_ITERATIONS = 3
_MAX_STEP_PU = 0.03  # Larger changes are outages and faults.


@dataclass(frozen=True, eq=False)
class Site:
    """The meters of one service transformer, or any other meter by itself."""

    meters: list[int]
    voltages: np.ndarray  # channels
    transformer: str = ""


def find_sites(channels: Channels) -> list[Site]:
    groups = [
        *channels.by_transformer.items(),
        *(("", [index]) for index, meter in enumerate(channels.meters) if not meter.transformer),
    ]
    return [Site(meters, channels.among(meters, channels.is_voltage), name) for name, meters in groups]


def voltage_changes(changes: np.ndarray) -> np.ndarray:
    """(rows, voltages) without blanks: one takes the mean change of its row."""
    changes = changes.clip(-_MAX_STEP_PU, _MAX_STEP_PU)
    common = np.nansum(changes, axis=1) / np.isfinite(changes).sum(axis=1).clip(1).astype(np.float32)
    return np.where(np.isnan(changes), common[:, None], changes)


def principal_modes(series: np.ndarray, count: int) -> np.ndarray:
    """(rows, count) orthonormal series that the columns of `series` share most, by subspace iteration."""
    count = min(count, *series.shape)
    modes = series @ np.random.default_rng(0).standard_normal((series.shape[1], count), np.float32)
    for _ in range(_POWER_ITERATIONS):
        modes = series @ np.linalg.qr(series.T @ np.linalg.qr(modes)[0])[0]
    return np.linalg.qr(modes)[0]


def locate(sites: list[Site], changes: np.ndarray) -> np.ndarray:
    """(sites, modes) coordinates in which electrical neighbours lie near each other.

    Args:
        sites: Each has at least one voltage.
        changes: (rows, channels) from one instant to the next.
    """
    members = np.concatenate([site.voltages for site in sites])
    sizes = np.array([len(site.voltages) for site in sites])
    averaging = sparse.csr_array(
        (np.repeat(1 / sizes, sizes).astype(np.float32), np.arange(len(members)), np.r_[0, np.cumsum(sizes)])
    )
    series = (averaging @ voltage_changes(changes[:, members]).T).T
    series = series - series.mean(axis=1, keepdims=True)
    return series.T @ principal_modes(series, min(_MODES, 1 + len(sites) // 6))
