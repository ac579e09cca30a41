"""The most popular items, for everyone."""

from tfbivae.baselines.searching import Method
from tfbivae.evaluation import Popularity

POPULARITY = Method(lambda task: lambda: iter([(0, Popularity(task.train))]))
