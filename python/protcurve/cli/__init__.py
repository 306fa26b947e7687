"""The protcurve command."""
