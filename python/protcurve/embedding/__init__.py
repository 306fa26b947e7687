"""Protein language models, their batching and the embedding cache.

`embed` gives `Embeddings`, a mapping from a layer's number to a `Layer`. That is a lazy list with one
read-only float32 curve for each protein, of shape (residues, width). Special tokens are never rows. Layer 0
is the token embedding, and the last is after the final norm. A `Layer` holds only paths and offsets, so it
may be larger than memory, and is cheap to send to a worker.

The rows lie in the cache. A `Store` is the folder of one model's revision and one `Variant` (masking,
precision, window, untrained seed). Each layer in it is a folder of pieces, in which a sequence is found by
its digest, whatever its id. A `Task` is a sequence that some layers lack, and a `Pass` is one run of the
model over it: one window, with one set of hidden residues.

Examples:
    >>> layer = pc.embed({"a": "MKVLAAG", "b": "GYDPETGTWG"}, "esm2_t6_8M_UR50D", layers=5)[5]
    >>> layer.ids, layer.lengths, layer.width
    (['a', 'b'], array([ 7, 10]), 320)
"""
