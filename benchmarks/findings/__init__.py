"""Rebuilds docs/findings.md, which sets the paper's findings beside ours."""
