"""Searching for settings with keras-tuner."""

from tfbivae.tuning.hypermodel import HyperModel
from tfbivae.tuning.oracle import LocalOracle
from tfbivae.tuning.search import Tuned, tune

__all__ = ["HyperModel", "LocalOracle", "Tuned", "tune"]
