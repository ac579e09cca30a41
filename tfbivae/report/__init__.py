"""A model's diagnostics as one self-contained page, for a file or a notebook."""

from tfbivae.report.page import Page, diagnose

__all__ = ["Page", "diagnose"]
