"""Table 5 of the paper: CAP beside a mixture of Gaussians, VampPrior and HPrior.

    python trainers/table5.py reviews_Office_Products_5.json.gz \\
        --item-graph meta_Office_Products.json.gz
    python trainers/table5.py ratings_data.txt.bz2 --min-count 5 --user-graph trust_data.txt.bz2

A star marks a gain over the best other prior that a paired t-test finds significant (p < 0.01).
"""

import paper
import priors

from tfbivae.baselines.searching import Method
from tfbivae.features.sources import Source


def rows(sources: dict[str, Source]) -> dict[str, Method]:
    fixed = {f"{source.side}_prior": "hprior" for source in sources.values()}
    return {
        "MoG": paper.bivae(user_prior="mixture", item_prior="mixture"),
        "VampPrior": paper.bivae(user_prior="vamp", item_prior="vamp"),
        "HPrior": paper.bivae(**sources, **fixed),
        "CAP": paper.bivae(**sources),
    }


if __name__ == "__main__":
    paper.main(lambda: priors.table(__doc__, rows, against=["MoG", "VampPrior", "HPrior"]))
