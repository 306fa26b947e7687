"""The figures and the page of `analyze`."""
