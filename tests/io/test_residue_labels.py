import numpy as np
import pytest

import protcurve as pc
from protcurve.errors import InputWarning
from protcurve.io.residue_labels import read_residue_labels

PROTEINS = [pc.Protein("a", "MKV"), pc.Protein("b", "GS")]
CLEAN = "id\tposition\tresidue\tscore\tsite\na\t1\tM\t0.5\tcore\na\t3\tV\t-2\trim\nb\t2\tS\t\tcore\n"


def read(tmp_path, text, proteins=PROTEINS):
    path = tmp_path / "labels.csv"
    path.write_bytes(text.encode())
    return read_residue_labels(path, proteins)


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        "\ufeffMy labels\r\n\r\n" + CLEAN.upper().replace("\t", ";").replace("\n", "\r\n") + ";;;;\r\n",
        CLEAN.replace("\t\t", "\tNA\t").replace("\t3\tV", "\t3.0\tVal").replace("\t", ","),
        CLEAN + CLEAN,
    ],
)
def test_numbers_and_categories_however_they_are_saved(tmp_path, text):
    labels = {name: np.concatenate(values) for name, values in read(tmp_path, text).items()}
    nan = np.nan
    expected = {
        "score": [0.5, nan, -2, nan, nan],
        "site=core": [1, nan, 0, nan, 1],
        "site=rim": [0, nan, 1, nan, 0],
    }
    np.testing.assert_equal(labels, expected)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("a\t1", "a\t0", "line 2: position '0' is not one of a's"),
        ("a\t3", "a\t4", "from 1 to 3"),
        ("\tV\t", "\tK\t", "line 3: residue 3 of a is V, not K"),
        ("0.5", "0,5", "line 2: '0,5' in the column 'score' is not a plain number"),
        ("0.5", "high", "line 2: 'high'"),
        ("0.5", "inf", "line 2: 'inf'"),
        ("a\t3\tV", "a\t1\tM", "line 3: residue 1 of a has other labels on line 2"),
        ("position", "resnum", "no column named 'position'"),
    ],
)
def test_faults_name_their_line(tmp_path, old, new, message):
    with pytest.raises(pc.InputError, match=message):
        read(tmp_path, CLEAN.replace(old, new))


def test_ids_that_match_nothing(tmp_path):
    with pytest.warns(InputWarning, match="1 ids match no protein: 'b'"):
        read(tmp_path, CLEAN, PROTEINS[:1])
    with pytest.raises(pc.InputError, match="no id matches"):
        read(tmp_path, CLEAN, [pc.Protein("c", "MKV")])


def test_positions_in_a_chain_with_unobserved_residues_need_their_letters(tmp_path):
    partial = [pc.Protein("a", "MKV", full_sequence="GSMKV", observed=np.arange(2, 5))]
    with pytest.raises(pc.InputError, match="Add a column 'residue'"):
        read(tmp_path, "id,position,x\na,3,1\n", partial)
    assert read(tmp_path, "id,position,residue,x\na,3,V,1\n", partial)["x"][0][2] == 1


def test_an_accent_is_the_same_however_it_is_stored(tmp_path):
    labels = read(tmp_path, "id,position,site\na,1,c\u00f4te\na,2,co\u0302te\n")
    assert list(labels) == ["site=c\u00f4te"]
    (tmp_path / "p.fasta").write_text(">a\nMKV\n>b\nGS\n")
    (tmp_path / "classes.csv").write_bytes("id,class\na,c\u00f4te\nb,co\u0302te\n".encode())
    assert {protein.label for protein in pc.read(tmp_path / "p.fasta", tmp_path / "classes.csv")} == {
        "c\u00f4te"
    }
