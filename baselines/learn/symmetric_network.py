"""The place at which pickles from 0.3.0 look for the classes of the network `symmetric`."""

from baselines.learn.networks.symmetric import BoardsNetwork, FlatNetwork, SymmetricLinear

__all__ = ["BoardsNetwork", "FlatNetwork", "SymmetricLinear"]
