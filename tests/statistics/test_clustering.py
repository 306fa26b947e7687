import shutil

import numpy as np
import pytest

import protcurve as pc
from protcurve.io.example import EXAMPLE_FOLDERS
from protcurve.io.protein import AMINO_ACIDS
from protcurve.statistics import clustering

LETTERS = np.array(list(AMINO_ACIDS))
needs_mmseqs = pytest.mark.skipif(not shutil.which("mmseqs"), reason="MMseqs2 is not installed")


def unrelated(random, length):
    return "".join(random.choice(LETTERS, length))


def mutated(random, sequence, identity):
    letters = np.array(list(sequence))
    for site in random.choice(len(letters), round((1 - identity) * len(letters)), replace=False):
        letters[site] = random.choice(LETTERS[letters[site] != LETTERS])
    return "".join(letters)


@pytest.mark.parametrize(
    "options",
    [{"threads": 1}, {"threads": 3, "identity": 0.3}, pytest.param({"method": "mmseqs"}, marks=needs_mmseqs)],
)
def test_planted_families_are_found(options):
    random = np.random.default_rng(0)
    founders = [unrelated(random, random.integers(80, 200)) for _ in range(30)]
    sequences = [mutated(random, founder, share) for share in (1, 0.9, 0.55) for founder in founders]
    assert pc.cluster_sequences(sequences, **options).tolist() == list(range(30)) * 3


def test_a_large_set_is_clustered_without_aligning_every_pair(monkeypatch):
    random = np.random.default_rng(3)
    founders = [unrelated(random, 150) for _ in range(100)]
    cousins = [mutated(random, founder, 0.8) for founder in founders]
    copies = [mutated(random, one, 0.98) for one in (founders[0], cousins[0]) for _ in range(50)]
    aligned, extract = [], clustering.pyopal.Database.extract

    class Counting(clustering.pyopal.Database):
        def extract(self, indices):
            aligned.extend(indices)
            return extract(self, indices)

    monkeypatch.setenv("PATH", "")
    monkeypatch.setattr(clustering, "MOST_FOR_BUILTIN", 299)
    monkeypatch.setattr(clustering.pyopal, "Database", Counting)
    assert pc.cluster_sequences(founders + cousins + copies).tolist() == [*range(100)] * 2 + [0] * 100
    assert len(aligned) <= 300 * sum(clustering.ROUNDS)
    assert pc.cluster_sequences(["W", "ACD"], method="words").tolist() == [0, 1]


def test_identity_coverage_and_chains():
    random = np.random.default_rng(1)
    first = unrelated(random, 200)
    second = mutated(random, first, 0.7)
    third = mutated(random, second, 0.7)
    assert pc.cluster_sequences([first, third], 0.65).tolist() == [0, 1]
    assert pc.cluster_sequences([first, third, second], 0.65).tolist() == [0, 0, 0]
    for partly in (first[:130], first[:130] + unrelated(random, 70)):
        assert pc.cluster_sequences([first, partly], 0.3).tolist() == [0, 1]
        assert pc.cluster_sequences([first, partly]).tolist() == [0, 0]
    assert pc.cluster_sequences([first, first[:40] + unrelated(random, 160)]).tolist() == [0, 1]


def test_the_example_falls_into_its_families():
    proteins = pc.example()
    pairs = set(zip(pc.cluster_sequences(proteins), (protein.label for protein in proteins), strict=True))
    assert len(pairs) == len(dict(pairs))
    assert len(pairs) < len(set(pc.cluster_sequences(proteins, identity=0.3)))


def test_peptides_rare_letters_and_giants():
    peptides = ["ACDEFGHIKL", "acdefghikv", "W", "XXXX", "MUBZJO", "W"]
    assert pc.cluster_sequences(peptides).tolist() == [0, 0, 1, 2, 3, 1]
    giant = unrelated(np.random.default_rng(2), 36_000)
    assert pc.cluster_sequences([giant, giant[100:], giant[::-1]]).tolist() == [0, 0, 1]
    assert pc.cluster_sequences([]).tolist() == []


@pytest.mark.parametrize(
    ("sequences", "options", "message"),
    [
        ("ACDE", {}, "not one string"),
        (["ACD", "AC-D"], {}, "sequence 1"),
        (["ACD"], {"identity": 30}, "fraction"),
        (["ACD"], {"method": "cdhit"}, "auto, builtin, words, mmseqs"),
        (["ACD"], {"method": "mmseqs"}, "not on the PATH"),
    ],
)
def test_bad_input_is_named(monkeypatch, sequences, options, message):
    monkeypatch.setenv("PATH", "")
    with pytest.raises(pc.InputError, match=message):
        pc.cluster_sequences(sequences, **options)


def test_the_example_domains_are_small_and_unrelated():
    domains = pc.example("domains")
    assert len(set(pc.cluster_sequences(domains))) == len(domains) == 80
    assert {(domain.breaks, len(domain.sequence) <= 165) for domain in domains} == {(0, True)}
    assert sum(file.stat().st_size for file in EXAMPLE_FOLDERS["domains"].iterdir()) < 300_000
