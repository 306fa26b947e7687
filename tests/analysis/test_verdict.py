"""The probes in a study: what they are given, and what is concluded from them."""

from dataclasses import dataclass, replace

import numpy as np
import pytest

import protcurve as pc
from protcurve.analysis.page import study_page
from protcurve.report import folder
from protcurve.report.style import is_empty
from toy_study import FAITHFUL_LAYER, QUICK, FoldingModel, fold, toy_proteins

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")

PROTEINS = toy_proteins(24)
DOMAINS = [pc.Protein(p.id, p.sequence[:60], p.coords[:60]) for p in pc.example("domains")[:16]]
TRACES = {domain.sequence: domain.coords for domain in DOMAINS}
SEQUENCES = [replace(protein, coords=None, label=None) for protein in PROTEINS]


def analyze(proteins=PROTEINS, model=None, **options):
    return pc.analyze(proteins, model or FoldingModel(), **QUICK | options)


@dataclass
class SmoothModel(FoldingModel):
    """Knows nothing of the fold, but changes slowly along the chain."""

    def rows(self, sequence, layer):
        steps = np.random.default_rng([layer, 1, *sequence.encode()]).normal(size=(len(sequence), self.width))
        return np.cumsum(steps + 2, axis=0).astype(np.float32)


@dataclass
class ContactModel(FoldingModel):
    """Residues that touch share a code, most plainly in FAITHFUL_LAYER. The chain is not smooth."""

    width: int = 24

    def rows(self, sequence, layer):
        random = np.random.default_rng([layer, 2, *sequence.encode()])
        trace = TRACES.get(sequence, fold(sequence))
        far = np.abs(np.subtract.outer(*[range(len(trace))] * 2)) >= 12
        touching = far & (np.linalg.norm(trace - trace[:, None], axis=2) <= 8)
        codes, blur = random.normal(size=(2, len(trace), self.width))
        return (codes + touching @ codes + 4 * abs(layer - FAITHFUL_LAYER) * blur).astype(np.float32)


@pytest.fixture(scope="module")
def compared():
    return analyze(DOMAINS, {"smooth": SmoothModel(), "knowing": ContactModel()})


def test_the_verdict_follows_what_is_known_and_the_moment_follows_smoothness(compared):
    moments = {model: compared.lowest_moment(model)["mean_moment"] for model in compared.models}
    assert moments["smooth"] < moments["knowing"]
    assert (compared.best_model(), compared.best_layer()) == ("knowing", FAITHFUL_LAYER)
    topic, text = compared.findings[0]
    assert topic == "Best model"
    assert text.startswith("Layer 2 of “knowing” best predicts which residues touch")
    assert "The lead is clear: " in text
    assert "Next comes “smooth”" in text
    rows = compared.profile("probes", "knowing", probe="contacts")
    assert rows["best_share"].tolist() == [0, 0, 1, 0]
    assert rows["behind"].tolist() == pytest.approx((rows["score"].max() - rows["score"]).tolist())


def test_the_dimension_and_cka_are_those_of_the_public_functions(compared):
    first, second = (
        [model.rows(p.sequence, 1) for p in DOMAINS] for model in (SmoothModel(), ContactModel())
    )
    dimension = pc.intrinsic_dimension([rows.mean(axis=0) for rows in second])
    assert compared.profile("intrinsic_dimension", "knowing")["intrinsic_dimension"][1] == pytest.approx(
        dimension, 1e-4
    )
    likeness = compared.cka.set_index(["model", "layer", "other_model", "other_layer"])["cka"]
    assert likeness["smooth", 1, "knowing", 1] == pytest.approx(pc.cka(first, second), abs=0.01)
    other = [SmoothModel().rows(p.sequence, 3) for p in DOMAINS]
    assert likeness["smooth", 1, "smooth", 3] == pytest.approx(pc.cka(first, other), abs=0.01)


def test_more_models_add_no_figures_or_findings_and_equal_ones_tie(compared):
    many = analyze(DOMAINS, {"smooth": SmoothModel()} | {"a": ContactModel(), "b": ContactModel()})
    assert "lead is not clear: “b” may be as good" in many.findings[0].text
    page = study_page(many)
    assert len(page.plots) == len(study_page(compared).plots)
    assert len(many.findings) == len(compared.findings)
    assert 0 < sum(len(section.plots) for section in page.sections if not section.folded) <= 5


def test_with_nothing_to_probe_there_is_no_ranking_and_no_empty_figure():
    study = analyze([protein.sequence[:20] for protein in PROTEINS[:5]])
    assert study.findings[0].text.startswith("No ranking is possible")
    assert study.best_layer() is study.best_model() is None
    plots = study_page(study).plots
    assert {"radius", "cka"} <= {plot.name for plot in plots}
    assert not {"component-against-length", "intrinsic-dimension"} & {plot.name for plot in plots}
    assert not any(map(is_empty, plots))


def test_meaningless_labels_give_no_ranking():
    study = analyze([replace(p, label="ab"[index // 12]) for index, p in enumerate(SEQUENCES)])
    assert "no layer does clearly better than chance" in study.findings[0].text
    assert study.best_layer() is None


def test_every_column_of_the_users_tables_is_probed(tmp_path):
    model = FoldingModel()
    (tmp_path / "in.fasta").write_text("".join(f">{p.id}\n{p.sequence}\n" for p in PROTEINS))
    fitness = [model.rows(p.sequence, 0)[:, 0].mean() for p in PROTEINS]
    cells = (
        f"{p.id},{value},{'high' if value > np.median(fitness) else 'low'}\n"
        for p, value in zip(PROTEINS, fitness, strict=True)
    )
    (tmp_path / "labels.csv").write_text("id,fitness,kind\n" + "".join(cells))
    residues = (
        f"{p.id},{place},{x},{'up' if y > 0 else 'down'}\n"
        for p in PROTEINS
        for place, (x, y, _) in enumerate(p.coords, 1)
    )
    (tmp_path / "residues.csv").write_text("id,position,burial,kind\n" + "".join(residues))
    study = analyze(
        tmp_path / "in.fasta", labels=tmp_path / "labels.csv", residue_labels=tmp_path / "residues.csv"
    )
    assert study.class_sizes == {}
    assert study.probes.groupby("probe", sort=False)["measure"].first().to_dict() == {
        "fitness": "R²",
        "kind": "balanced accuracy",
        "burial (residues)": "R²",
        "kind (residues)": "balanced accuracy",
    }
    assert [study.best_layer(probe=name) for name in study.probe_names] == [0, 0, 2, 2]
    with pytest.raises(pc.InputError, match="no probe 'contacts'"):
        study.best_layer(probe="contacts")


def test_variants_of_one_protein_are_held_out_singly():
    random, wild = np.random.default_rng(0), PROTEINS[0].sequence * 2
    variants = [wild[:site] + random.choice(list("AWKD")) + wild[site + 1 :] for site in range(40)]
    fitness = [FoldingModel().rows(variant, 0)[:, 1].sum() for variant in variants]
    study = analyze(
        [pc.Protein(str(n), v, label=str(f)) for n, (v, f) in enumerate(zip(variants, fitness, strict=True))]
    )
    assert study.best_layer() == 0
    assert "this family only" in " ".join(study.notes)


def test_relatives_are_clustered_by_default_and_once(tmp_path, monkeypatch):
    def mutant(protein, site):
        sequence = protein.sequence[:site] + "W" + protein.sequence[site + 1 :]
        return replace(protein, id=f"{protein.id}-{site}", sequence=sequence, label=None)

    def width(study):
        row = study.profile("fidelity", "toy", min_separation=1).iloc[0]
        return row["mean_moment_high"] - row["mean_moment_low"]

    relatives = [mutant(protein, site) for protein in PROTEINS[:10] for site in range(6)]
    families = analyze(relatives, layers=0, clusters=np.repeat(range(10), 6))
    monkeypatch.setattr(folder, "render", lambda plot: {"svg": b"", "png": b""})
    found = analyze(relatives, layers=0, output=tmp_path)
    assert width(found) == width(families) > 1.5 * width(analyze(relatives, layers=0, clusters=None))
    assert "60 proteins form 10 clusters" in found.notes[0]
    monkeypatch.setattr("protcurve.statistics.clustering.cluster_sequences", None)
    assert analyze(relatives, layers=0, output=tmp_path).notes == found.notes


def test_models_take_the_names_given_and_a_path_may_hold_the_sign(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    np.savez("epoch=3.npz", **{p.id: FoldingModel().rows(p.sequence, 1) for p in SEQUENCES[:4]})
    study = analyze(SEQUENCES[:4], ["late=epoch=3.npz", "epoch=3.npz"])
    assert [study.short_name(name) for name in study.models] == ["late", "epoch=3.npz"]
    with pytest.raises(pc.InputError, match="two models are named 'late'"):
        analyze(SEQUENCES[:4], ["late=epoch=3.npz"] * 2)


def test_the_probes_alone_give_the_same_verdict(tmp_path):
    quick, whole = analyze(output=tmp_path, probes_only=True, shuffled=True), analyze(shuffled=True)
    assert set(quick.tables) == {"probes"} and quick.ablations == []
    assert {file.name for file in tmp_path.glob("*.tsv")} == {"probes.tsv", "probes_controls.tsv"}
    assert quick.tables["probes"].equals(whole.tables["probes"])
    assert quick.findings == whole.findings[: len(quick.findings)]


def test_the_probes_alone_need_something_to_probe():
    with pytest.raises(pc.InputError, match="nothing to test the layers on"):
        analyze(SEQUENCES, probes_only=True)
    with pytest.raises(pc.InputError, match="not probes_only"):
        analyze(probes_only=True, ablations=True)
