"""The function form of `Kernel._weighted_frequencies`."""

from gpattr.kernels._protocol import weighted_frequencies

__all__ = ["weighted_frequencies"]
