"""A trained model as one SavedModel for TF Serving, with a gRPC client and a small server."""

from tfbivae.export.publishing import export

__all__ = ["export"]
