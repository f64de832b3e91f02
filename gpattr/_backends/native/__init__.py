"""The native backend: the C core in src_c/, with the GIL released and OpenMP over points."""
