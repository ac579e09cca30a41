"""The folder in which the manual's examples and the notebooks run."""

import numpy as np
import pandas as pd
import pytest

from tfbivae.data import demo

NAMED_CUSTOMERS, NAMED_PRODUCTS = ["17850", "13047"], ["85123A", "22720"]
CUSTOMERS, PRODUCTS, UNSOLD = 300, 200, 10


@pytest.fixture(scope="session")
def shop_tables():
    """A corner of the bundled shop. It has no dates or quantities, so these are drawn at random."""
    data, titles = demo.load()
    by_sales = data.items[np.argsort(-data.item_degrees(), kind="stable")]
    products = pd.Index([*NAMED_PRODUCTS, *by_sales]).unique()[: PRODUCTS + UNSOLD]
    orders = pd.DataFrame(
        {"CustomerID": data.users[data.rows()], "StockCode": data.items[data.matrix.indices]}
    )
    orders = orders[orders.StockCode.isin(products[:PRODUCTS])]
    regulars = orders.groupby("CustomerID").size().loc[lambda bought: bought >= 10].index
    customers = pd.Index([*NAMED_CUSTOMERS, *regulars]).unique()[:CUSTOMERS]
    orders = orders[orders.CustomerID.isin(customers)]

    random = np.random.default_rng(0)
    minutes = pd.to_timedelta(random.integers(365 * 24 * 60, size=len(orders)), "min")
    orders = orders.assign(
        InvoiceDate=pd.Timestamp("2010-12-01") + minutes,
        Quantity=random.integers(1, 13, len(orders)),
    )
    return {
        "orders.csv": orders.sort_values("InvoiceDate"),
        "products.csv": pd.DataFrame(
            {"StockCode": products, "Description": titles[products].to_numpy()}
        ),
    }


@pytest.fixture
def shop_folder(shop_tables, tmp_path, monkeypatch):
    """The working folder of one page or notebook."""
    for name, table in shop_tables.items():
        table.to_csv(tmp_path / name, index=False)
    monkeypatch.chdir(tmp_path)
    return tmp_path
