"""Table 2 of the paper: BiVAE beside its baselines.

    python trainers/table2.py ml-100k ml-1m
    python trainers/table2.py ratings_Office_Products.csv ratings_data.txt.bz2 --min-count 5

A star marks a gain over the better VAE that a paired t-test finds significant (p < 0.01).
"""

import paper

BASELINES = ("HPF", "Gauss-PF", "NeuMF", "VAE-Mult", "VAE-Poiss")


def table() -> None:
    args = paper.parser(__doc__).parse_args()
    models = {label: paper.baseline(label) for label in BASELINES} | {"BiVAE": paper.bivae()}
    for dataset in paper.datasets(args):
        paper.run(dataset, models, args, against=["VAE-Mult", "VAE-Poiss"])


if __name__ == "__main__":
    paper.main(table)
