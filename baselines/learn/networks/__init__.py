"""The networks that the trainers take: the built-in one, ready-made ones and a user's own."""

# A user's pickle of a ready-made network names its classes as members of this package.
from baselines.learn.networks.plain import Block, BoardsMlp, FlatMlp, ResNet

__all__ = ["Block", "BoardsMlp", "FlatMlp", "ResNet"]
