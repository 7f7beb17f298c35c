//! measure.py launches the kernels.
