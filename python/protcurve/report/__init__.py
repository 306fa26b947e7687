"""The page, the style and the output folder that every report shares.

A workflow describes a `Page`: findings and notes as plain text, and `Section`s of `Plot`s and `Table`s. A
plot is a function that draws on one pair of axes. `OutputFolder` renders them into one self-contained
report.html, and writes the tables, the figures and run.json beside it. Only the template holds markup, so
users' text stays text.
"""
