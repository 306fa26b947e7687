import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from protcurve.geometry.shape.dimension import GramBlock, centre
from protcurve.statistics.bootstrap import FEWEST_CLUSTERS, Bootstrap

SPECTRUM = np.r_[15, 6, 3, np.full(200, 0.35)]


def sample(generator, clusters):
    """Centred vectors that share most of their variance within a cluster."""
    shared = generator.normal(size=(clusters.max() + 1, len(SPECTRUM)))[clusters]
    vectors = (0.9 * shared + 0.436 * generator.normal(size=shared.shape)) * np.sqrt(SPECTRUM)
    return vectors - vectors.mean(axis=0)


def whole(vectors):
    return GramBlock(np.arange(len(vectors)), vectors @ vectors.T)


def effective_dimension(vectors):
    centred = vectors - vectors.mean(axis=0)
    return (centred**2).sum() ** 2 / ((centred @ centred.T) ** 2).sum()


def coverage(related, resampled):
    """How often the intervals of the radius and of the dimension hold the mean over fresh samples."""
    generator, found = np.random.default_rng(0), []
    for seed in range(200):
        vectors, bootstrap = sample(generator, related), Bootstrap.draw(resampled, 200, seed)
        radius = bootstrap.interval(bootstrap.means(np.linalg.norm(vectors, axis=1)))
        dimension, _ = bootstrap.dimension_intervals([whole(vectors)], effective_dimension(vectors), np.nan)
        found.append([radius, dimension])
    value, low, high = np.transpose(found, (2, 0, 1))
    return ((low <= value.mean(axis=0)) & (value.mean(axis=0) <= high)).mean(axis=0)


def test_intervals_cover_independent_proteins():
    assert (coverage(np.arange(40), np.arange(40)) > 0.87).all()


def test_relatives_need_their_clusters():
    families = np.arange(80) // 4
    assert (coverage(families, families) > 0.85).all()
    assert (coverage(families, np.arange(80)) < 0.85).all()


def test_copies_in_a_resample_do_not_lower_the_dimension():
    vectors = sample(np.random.default_rng(1), np.arange(60))
    bootstrap, dimension = Bootstrap.draw(np.arange(60), 200, 0), effective_dimension(vectors)
    naive = [effective_dimension(vectors.repeat(row.astype(int), axis=0)) for row in bootstrap.counts[1:]]
    (_, low, high), _ = bootstrap.dimension_intervals([whole(vectors)], dimension, np.nan)
    assert np.median(naive) < low < dimension < high


@given(st.integers(0, 1000))
def test_counts_stand_for_real_resamples(seed):
    generator = np.random.default_rng(seed)
    first, second = generator.integers(1, 6, (2, 24)).astype(float)
    bootstrap = Bootstrap.draw(np.arange(24) // 2, 3, seed)
    for place, row in enumerate(bootstrap.counts):
        a, b = (values.repeat(row.astype(int)) for values in (first, second))
        assert (row[::2] == row[1::2]).all()
        assert bootstrap.means(first)[place] == pytest.approx(a.mean())
        assert bootstrap.ratios(first, second)[place] == pytest.approx(a.sum() / b.sum())
        assert bootstrap.rank_correlations(first, second)[place] == pytest.approx(stats.spearmanr(a, b)[0])


def test_too_few_clusters_give_no_interval():
    bootstrap = Bootstrap.draw(np.arange(100) % (FEWEST_CLUSTERS - 1), 200, 0)
    np.testing.assert_equal(bootstrap.interval(bootstrap.means(np.arange(100.0))), [49.5, np.nan, np.nan])


def test_blocks_give_the_interval_of_the_whole_gram_matrix():
    generator = np.random.default_rng(2)
    clusters = np.arange(900) // 3
    vectors, bootstrap = sample(generator, clusters), Bootstrap.draw(clusters, 200, 0)
    blocks = [
        GramBlock(part, centre(vectors[part] @ vectors[part].T))
        for part in generator.permutation(900).reshape(3, -1)
    ]
    dimension = effective_dimension(vectors)
    expected = bootstrap.dimension_intervals([whole(vectors)], dimension, dimension)
    np.testing.assert_allclose(
        bootstrap.dimension_intervals(blocks, dimension, dimension), expected, rtol=0.02
    )


def test_many_clusters_are_drawn_whole_and_alike_on_any_threads():
    clusters, values = np.arange(12_000) // 2, np.random.default_rng(3).normal(size=6000).repeat(2)
    one, many = (Bootstrap.draw(clusters, 200, 0, threads) for threads in (1, 3))
    assert np.array_equal(one.means(values), many.means(values))
    assert (one.counts[:, ::2] == one.counts[:, 1::2]).all()
    assert (one.counts.sum(axis=1) == len(clusters)).all()
    assert one.means(values)[1:].std() == pytest.approx(6000**-0.5, rel=0.15)
