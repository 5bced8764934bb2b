"""What to ask a cluster for: several times the measured need, and more on each retry."""

from selective_labels.simulation.world import World

STARTUP_MB, STARTUP_MINUTES = 1000, 10


def memory_mb(world: World, logs_at_once: int, attempt: int) -> int:
    return attempt * round(STARTUP_MB + world.cases * (600 + 200 * logs_at_once) / 1e6)


def minutes(world: World, replicates: int, attempt: int) -> int:
    return attempt * round(STARTUP_MINUTES + world.cases * replicates / 1e6)
