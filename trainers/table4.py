"""Table 4 of the paper: the standard Gaussian prior (SG) beside CAP, with their active units.

    python trainers/table4.py reviews_Office_Products_5.json.gz \\
        --item-graph meta_Office_Products.json.gz
    python trainers/table4.py ratings_data.txt.bz2 --min-count 5 --user-graph trust_data.txt.bz2

With several sources of side information, there is also a row for each alone. A star marks a gain
over SG that a paired t-test finds significant (p < 0.01).
"""

import paper
import priors

from tfbivae.baselines.searching import Method
from tfbivae.features.sources import Source


def rows(sources: dict[str, Source]) -> dict[str, Method]:
    alone = {
        f"CAP-{name.replace('_', '-')}": paper.bivae(**{name: source})
        for name, source in sources.items()
        if len(sources) > 1
    }
    return {"SG": paper.bivae(), "CAP": paper.bivae(**sources)} | alone


if __name__ == "__main__":
    paper.main(lambda: priors.table(__doc__, rows, against=["SG"]))
