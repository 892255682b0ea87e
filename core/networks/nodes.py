"""Which genes belong to which hidden node, for an algorithm that adds and removes nodes."""

from dataclasses import dataclass

from broodswarm.core.protocols import Integers, VectorSpace

NO_NODE = -1


@dataclass(frozen=True)
class NodeSpace(VectorSpace):
    """The weights of the largest network. Setting all of a node's weights to 0 takes it out."""

    senders: Integers
    """By gene: the hidden node that the weight leads from. NO_NODE for an input, an output or a bias."""
    receivers: Integers
    """By gene: the hidden node that it leads to. NO_NODE for an output."""

    @property
    def hidden(self) -> int:
        return int(self.receivers.max()) + 1
