"""The protcurve command: parsing and printing only.

A command's *flags* are one dict, of its own options and the shared groups in `options`. `running.run` passes
a public function those that it has parameters for, so a command and its function resume each other's work.
Data goes to files or standard output, and messages to standard error. Commands import the library late,
which keeps --help instant.
"""
