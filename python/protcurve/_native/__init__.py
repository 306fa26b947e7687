"""The compiled backends: one module per instruction set, and one for CUDA. baseline.pyi describes them all."""
