"""What to ask a cluster for: several times the measured need, and more on each retry."""

from selective_labels.simulation.world import World

STARTUP_MB, STARTUP_MINUTES = 1000, 10


def for_world(world: World, replicates: int, attempt: int, at_once: int = 1) -> dict[str, int]:
    """`at_once` is the number of logs that a job holds in memory."""
    return {
        "mem_mb": attempt * round(STARTUP_MB + world.cases * (600 + 200 * at_once) / 1e6),
        "runtime": attempt * round(STARTUP_MINUTES + world.cases * replicates / 1e6),
    }


def for_files(size_mb: float, attempt: int) -> dict[str, int]:
    """A compressed file can take a hundred times its size in memory."""
    return {
        "mem_mb": attempt * round(2000 + 100 * size_mb),
        "runtime": attempt * round(60 + size_mb / 2),
    }
