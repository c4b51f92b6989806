"""Order the hosts that accept a request, as Nova's weighers do."""

from collections.abc import Mapping

import numpy as np
from numpy.typing import NDArray

from flavorctl.model import Cloud
from flavorctl.nova.settings.scheduler import SchedulerConfig
from flavorctl.simulate.host_state import HostState
from flavorctl.simulate.host_table import Positions
from flavorctl.simulate.requests import PreparedRequest

Weights = NDArray[np.float64]


class Weighing:
    def __init__(self, cloud: Cloud, config: SchedulerConfig) -> None:
        self.subset_size = 1
        self.assumptions: tuple[str, ...] = ()

    def update(self, position: int, state: HostState) -> None:
        """Take note of a node's new state."""

    def weights(self, positions: Positions, request: PreparedRequest) -> Weights:
        return np.zeros(len(positions))

    def shares(self, positions: Positions, request: PreparedRequest) -> Mapping[str, Weights]:
        return {}
