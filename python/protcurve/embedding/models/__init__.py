"""Adapters for each kind of model. Those that need torch are imported only when a model must run."""
