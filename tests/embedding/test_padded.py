"""Ankh's and ProtT5's layouts, and BERT's, on small random models."""

import io

import pytest
from numpy.testing import assert_allclose

import protcurve as pc
from tiny_models import hidden_states, scrambled, transformers
from toy_model import random_sequences

LETTERS = "ALGVSREDTIPKFQNYMHWCXBOUZ"
SEQUENCES = [*random_sequences([30, 1, 12]), "MXBZUOJV"]


def tiny_t5(**changes):
    shape = {"d_model": 16, "d_kv": 4, "d_ff": 32, "num_layers": 3, "num_decoder_layers": 1, "num_heads": 4}
    config = transformers.T5Config(**shape, vocab_size=144, **changes)
    return scrambled(transformers.T5ForConditionalGeneration(config))


@pytest.fixture
def ankh(tmp_path):
    """A gated T5 whose vocabulary, in tokenizer.json, has bare letters."""
    tokens = ["<pad>", "</s>", "<unk>", *LETTERS]
    tokenizer = transformers.T5Tokenizer(vocab=[(token, 0.0) for token in tokens])
    network = tiny_t5(feed_forward_proj="gated-gelu")
    tokenizer.save_pretrained(tmp_path / "ankh")
    network.save_pretrained(tmp_path / "ankh")
    return tmp_path / "ankh", network, tokenizer


def assert_matches(embeddings, network, to_ids, rows=slice(None, -1)):
    for i, sequence in enumerate(SEQUENCES):
        expected = hidden_states(network, to_ids(sequence))[list(embeddings), rows]
        assert_allclose([layer[i] for layer in embeddings.values()], expected, atol=2e-5)


@pytest.mark.parametrize("layers", [None, [0], [1, 2]])
def test_ankh_gets_one_token_per_residue_and_an_end_token(ankh, layers):
    folder, network, tokenizer = ankh

    def to_ids(sequence):
        return [*(3 + LETTERS.index(letter) for letter in sequence.replace("J", "X")), 1]

    for model in folder, (network, tokenizer):
        embeddings = pc.embed(SEQUENCES, model, layers=layers)
        assert not embeddings.has_start_token
        assert_matches(embeddings, network.encoder, to_ids)


def test_prott5_gets_what_its_authors_recipe_gives(tmp_path):
    sentencepiece = pytest.importorskip("sentencepiece")
    spiece = io.BytesIO()
    sentencepiece.SentencePieceTrainer.train(
        sentence_iterator=iter([" ".join(LETTERS)] * 10),
        model_writer=spiece,
        model_type="word",
        vocab_size=28,
        **{"pad_id": 0, "eos_id": 1, "unk_id": 2, "bos_id": -1, "minloglevel": 2},
    )
    network = tiny_t5()
    network.save_pretrained(tmp_path / "prott5")
    (tmp_path / "prott5" / "spiece.model").write_bytes(spiece.getvalue())
    pieces = sentencepiece.SentencePieceProcessor(model_proto=spiece.getvalue())

    def to_ids(sequence):
        return [*pieces.encode(" ".join(sequence.translate(str.maketrans("UZOBJ", "XXXXX")))), 1]

    assert_matches(pc.embed(SEQUENCES, tmp_path / "prott5"), network.encoder, to_ids)
    masked = pc.embed("M", tmp_path / "prott5", masked=True)
    assert_allclose(masked[3][0], hidden_states(network.encoder, [127, 1])[3, :1], atol=2e-5)


def test_t5_refuses_float16(ankh):
    with pytest.raises(pc.InputError, match="hides overflow in float16"):
        pc.embed(SEQUENCES, ankh[0], dtype="float16")


def test_a_t5_without_its_tokenizer_is_refused(tmp_path):
    tiny_t5().save_pretrained(tmp_path / "bare")
    with pytest.raises(pc.InputError, match="has no tokenizer"):
        pc.embed(SEQUENCES, tmp_path / "bare")


def test_bert_matches_its_own_tokenizer(tmp_path):
    tokens = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *LETTERS]
    tokenizer = transformers.BertTokenizer({token: i for i, token in enumerate(tokens)}, do_lower_case=False)
    shape = {"hidden_size": 16, "intermediate_size": 32, "num_hidden_layers": 2, "num_attention_heads": 2}
    network = scrambled(transformers.BertModel(transformers.BertConfig(**shape, vocab_size=30)))
    tokenizer.save_pretrained(tmp_path / "bert")
    network.save_pretrained(tmp_path / "bert")

    def to_ids(sequence):
        return tokenizer.encode(" ".join(sequence.replace("J", "X")))

    assert_matches(pc.embed(SEQUENCES, tmp_path / "bert"), network, to_ids, slice(1, -1))
