"""The true curve of the paper's world, without simulation."""

import numpy as np
from scipy.special import ndtri, owens_t

from selective_labels.simulation.world import World


def true_curve(world: World, rates: np.ndarray) -> np.ndarray:
    """Failure rate when the lowest-X share r is accepted: r − Φ₂(Φ⁻¹(r), 0; ρ).

    It holds for normal Z, the threshold outcome rule, no intercept and one court.
    """
    hidden = np.hypot(world.beta_z, world.beta_w)
    # Φ₂(h, 0; ρ) = Φ(h)/2 + T(h, ρ/√(1 − ρ²)), where T is Owen's function.
    return rates / 2 - owens_t(ndtri(rates), world.beta_x / hidden)
