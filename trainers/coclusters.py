"""Co-clusters of documents and words, from the two vector tables of one BiVAE.

    python trainers/coclusters.py titles.tsv --clusters 20

Documents take the place of users, and words that of items. Each co-cluster is printed with its
commonest words and its most typical document, and the whole is measured by modularity.
"""

import argparse

import numpy as np
import pandas as pd
import paper
from scipy import sparse
from sklearn.cluster import KMeans, SpectralCoclustering
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.preprocessing import normalize

import tfbivae
from tfbivae.data.tables import read_titles
from tfbivae.errors import InputError


def document_words(texts: pd.Series, min_count: int) -> tfbivae.Interactions:
    """Which documents hold which words, without stop words and those of few documents."""
    vectorizer = CountVectorizer(binary=True, stop_words="english", min_df=min_count)
    try:
        matrix = sparse.csr_array(vectorizer.fit_transform(texts), dtype=np.float32)
    except ValueError:
        raise InputError(f"No word is in {min_count} documents. Lower --min-count.") from None
    words = pd.Index(vectorizer.get_feature_names_out(), dtype=str)
    return tfbivae.Interactions(texts.index, words, matrix.sorted_indices()).compact()


def cocluster(model: tfbivae.Recommender, clusters: int, seed: int) -> tuple[np.ndarray, ...]:
    """Each document's cluster, each word's, and each document's distance from its centre."""
    # A score is an inner product, so a document points the way that its words do, and the
    # directions of both tables can be clustered together. What all rows share is taken out first.
    tables = [normalize(side.values - side.values.mean(0)) for side in (model.users, model.items)]
    degrees = np.concatenate([model.seen.user_degrees(), model.seen.item_degrees()])
    means = KMeans(clusters, n_init=3, random_state=seed)
    means.fit(np.vstack(tables), sample_weight=degrees)
    documents, words = np.split(means.labels_, [len(tables[0])])
    return documents, words, means.transform(tables[0]).min(1)


def modularity(matrix: sparse.csr_array, rows: np.ndarray, columns: np.ndarray) -> float:
    """The share of entries inside co-clusters, less the share that their sizes give by chance."""
    row, column = matrix.nonzero()
    size = max(rows.max(), columns.max()) + 1
    shares = [np.bincount(ends, minlength=size) / len(row) for ends in (rows[row], columns[column])]
    return float(np.mean(rows[row] == columns[column]) - shares[0] @ shares[1])


def run() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    add = parser.add_argument
    add("documents", help="a table with a column of ids, and one of titles or text")
    add("--clusters", type=int, default=20, help="how many (20)")
    add("--dimensions", type=int, default=64, help="of the model (64)")
    add("--min-count", type=int, default=5, help="the fewest documents that a word must be in (5)")
    add("--seed", type=int, default=0)
    args = parser.parse_args()

    texts = read_titles(args.documents)
    data = document_words(texts, args.min_count)
    if not 2 <= args.clusters <= min(data.matrix.shape):
        raise InputError(f"--clusters must be from 2 to {min(data.matrix.shape)} for this data.")
    model = tfbivae.fit(data, dimensions=args.dimensions, seed=args.seed)
    documents, words, distances = cocluster(model, args.clusters, args.seed)

    counts = pd.Series(data.item_degrees(), data.items)
    distances = pd.Series(distances, data.users)
    for cluster, size in pd.Series(documents).value_counts().items():
        own = counts[words == cluster]
        print(f"{size:,} documents, {len(own):,} words: {', '.join(own.nlargest(8).index)}")
        print(f"    {texts[distances[documents == cluster].idxmin()][:90]}")
    spectral = SpectralCoclustering(args.clusters, random_state=args.seed).fit(data.matrix)
    ours = modularity(data.matrix, documents, words)
    theirs = modularity(data.matrix, spectral.row_labels_, spectral.column_labels_)
    print(f"\n{len(data.users):,} documents, {len(data.items):,} words.")
    print(f"Modularity: {ours:.3f}. Spectral co-clustering has {theirs:.3f}.")


if __name__ == "__main__":
    paper.main(run)
