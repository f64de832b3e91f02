"""The native backend on an NVIDIA GPU, through CuPy and the kernels in src_c/cuda/."""
