"""The parts of a BiVAE. `fold_in` imports no TensorFlow, so this file imports nothing."""
