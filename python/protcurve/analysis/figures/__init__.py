"""The figures of a study. Each function gives `Plot`s that draw from the tables of a `Study`.

A figure by layer holds every model, each with its interval and its controls. A figure by class, by k or by
protein holds only the model in `Study.focus`.
"""
