"""Reading, ids, splits and batches. Nothing here imports TensorFlow."""
