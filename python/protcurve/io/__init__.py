"""Files in, proteins out: structures, sequences, label tables and SCOPe.

A `Protein` is one chain or one FASTA record. Its `sequence` has a letter for each residue that results speak
of, and `coords` a C-alpha atom in ångströms for each letter, or is None. Where a structure lacks residues
that its file lists, the model sees `full_sequence`, and `observed` picks the residues that have atoms.

`reading.read` tells a file's format by its content. Each reader yields three kinds of things: `Found` for a
protein, `Remark` for what it passed over, and `InputError` for what it could not use. So one pass reports
every problem. `naming` then makes the ids distinct, and `labels` matches a table's rows to them.

Examples:
    >>> protein = pc.example()[0]
    >>> len(protein.sequence), protein.coords.shape
    (223, (223, 3))
"""
