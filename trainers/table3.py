"""Table 3 of the paper: VAE and BiVAE, each with a Bernoulli and a Poisson likelihood.

    python trainers/table3.py ml-100k ml-1m

A star marks a gain over the better VAE that a paired t-test finds significant (p < 0.01).
"""

import paper

VAES = ("VAE-Bern", "VAE-Poiss")


def table() -> None:
    args = paper.parser(__doc__).parse_args()
    models = {label: paper.baseline(label) for label in VAES} | {
        "BiVAE-Bern": paper.bivae(likelihood="bernoulli"),
        "BiVAE-Poiss": paper.bivae(),
    }
    for dataset in paper.datasets(args):
        paper.run(dataset, models, args, against=VAES)


if __name__ == "__main__":
    paper.main(table)
