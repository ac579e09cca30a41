"""Text, graphs, attributes and ready-made vectors, as features for the priors."""

from tfbivae.features.building import Featured, build
from tfbivae.features.sources import SideInformation

__all__ = ["Featured", "SideInformation", "build"]
