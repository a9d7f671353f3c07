"""What the coordinator tells every node at the start."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from evaluators.jobs import Limits
from evolve.workers.cluster.shipment import Shipment


@dataclass(frozen=True)
class Posting:
    """What every node is asked to do. `evaluations` overrides how many fit on one."""

    shipment: Shipment
    limits: Limits
    cpus: float
    gpus: float
    evaluations: int | None
    hidden: Sequence[Path]
    variables: Mapping[str, str] = field(repr=False)
