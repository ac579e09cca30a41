"""The trained model: lists, explanations, saving and loading. It imports no TensorFlow."""

from tfbivae.evaluation.vectors import Vectors
from tfbivae.recommender.lists import ListOptions
from tfbivae.recommender.model import Recommender, load

__all__ = ["ListOptions", "Recommender", "Vectors", "load"]
