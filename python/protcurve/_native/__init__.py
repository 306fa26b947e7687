"""The compiled backends, one per instruction set and one for CUDA. baseline.pyi describes them all."""
