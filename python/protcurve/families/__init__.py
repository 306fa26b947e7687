"""The whole of `protcurve shapes`: the mean and modes of a family or an ensemble, as files and a page.

The *members* are structures of one fold. Their *mean* is a C-alpha trace, to each residue of which a place in
every member corresponds. A *mode* is a principal direction of their shapes, given as the ångströms by which
one standard deviation moves each residue. A `Family` has one table by member, and one by residue of the mean.
"""
