"""Fit a signal with a network of one node a layer, from which an algorithm may take nodes out."""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from broodswarm.core.networks.layered import LayeredNetwork
from broodswarm.core.networks.nodes import NO_NODE, NodeSpace
from broodswarm.core.problems.signal import Signal, SignalFit
from broodswarm.core.protocols import Champion, Floats


class ResizableSignalFit(SignalFit):
    """It scores the largest network, Hx1. A champion is the kx1 network of the nodes that it uses.

    The two give the same bits: a weight of 0 changes no sum, and the others keep their order.
    """

    def __init__(self, signal: Signal, network: LayeredNetwork) -> None:
        super().__init__(signal, network)
        self._senders, self._receivers = np.full((2, network.size), NO_NODE)
        sent, received = network.matrices(self._senders), network.matrices(self._receivers)
        nodes = np.arange(network.hidden)
        sent.recurrent[:] = sent.output[:] = nodes
        received.recurrent[:] = received.input[:] = nodes[:, None]
        received.hidden_bias[:] = nodes[: len(received.hidden_bias)]
        by_gene = np.argsort(self.space.order)
        self.space = NodeSpace(self.space.order, self._senders[by_gene], self._receivers[by_gene])

    def describe(self, individual: Floats) -> Champion:
        whole = individual[self.space.order]
        used = np.setdiff1d(self._senders[whole != 0], NO_NODE)
        weights = whole[self._among(used if len(used) else np.zeros(1, np.int64))]
        network = self.network_of(weights)
        connections = sum(int(np.count_nonzero(matrix)) for matrix in network.matrices(weights)[:3])
        measures = super().describe(individual).measures
        return Champion(weights, measures={**measures, "hidden": network.hidden, "connections": connections})

    def network_of(self, weights: NDArray) -> LayeredNetwork:
        networks = (replace(self.network, layers=hidden + 1) for hidden in range(self.network.hidden))
        return {network.size: network for network in networks}[len(weights)]

    def _genes(self, weights: NDArray) -> Floats:
        whole = np.zeros(self.network.size, np.float32)
        whole[self._among(np.arange(self.network_of(weights).hidden))] = weights
        return super()._genes(whole)

    def _among(self, nodes: NDArray) -> NDArray[np.bool_]:
        """By stored weight: whether it has no hidden node but these at either end."""
        ends = [*nodes, NO_NODE]
        return np.isin(self._senders, ends) & np.isin(self._receivers, ends)
