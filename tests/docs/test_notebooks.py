"""Runs each notebook in a Jupyter kernel, on the small shop and without its install cell."""

from pathlib import Path

import nbformat
import pytest
from nbclient import NotebookClient

FOLDER = Path(__file__).parents[2] / "notebooks"
SMALL = 'ORDERS, PRODUCTS, EPOCHS, RACT_EPOCHS, TRIALS = "orders.csv", "products.csv", 3, 2, 2'
notebooks = pytest.mark.parametrize("path", sorted(FOLDER.glob("*.ipynb")), ids=lambda p: p.stem)


def tagged(notebook, tag):
    [cell] = [cell for cell in notebook.cells if tag in cell.metadata.get("tags", ())]
    return cell


@notebooks
def test_it_is_listed_opens_itself_in_colab_and_is_stored_without_outputs(path):
    notebook = nbformat.read(path, 4)
    assert f"]({path.name})" in (FOLDER / "README.md").read_text()
    assert f"/notebooks/{path.name})" in notebook.cells[0].source
    assert tagged(notebook, "install").source.startswith("%pip install")
    assert not any(cell.get("outputs") for cell in notebook.cells)


@notebooks
def test_it_runs_and_draws_a_plot(path, shop_folder):
    notebook = nbformat.read(path, 4)
    tagged(notebook, "parameters").source += f"\n{SMALL}"
    NotebookClient(
        notebook, timeout=600, startup_timeout=600, skip_cells_with_tag="install"
    ).execute()
    outputs = [output for cell in notebook.cells for output in cell.get("outputs", ())]
    assert any("image/png" in output.get("data", ()) for output in outputs)
