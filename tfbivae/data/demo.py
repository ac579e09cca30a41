"""The bundled data: a year of purchases from a British online gift shop."""

from dataclasses import replace
from pathlib import Path

import pandas as pd

from tfbivae.data.interactions import Interactions
from tfbivae.data.reading import read_interactions
from tfbivae.data.tables import read_titles

CREDIT = (
    "Data: Online Retail, by Daqing Chen, UCI Machine Learning Repository, CC BY 4.0 "
    "(filtered, and merged to one row for each customer and product)."
)
FOLDER = Path(__file__).with_name("online_retail")


def load() -> tuple[Interactions, pd.Series]:
    """Who bought what, and each product's title by id."""
    data = read_interactions(FOLDER / "purchases.parquet")
    data = replace(data, summary=replace(data.summary, source="Online Retail"))
    return data, read_titles(FOLDER / "titles.parquet")
