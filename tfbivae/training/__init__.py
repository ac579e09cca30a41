"""Driving a model: the compiled loop, validation, distribution and checkpoints."""
