"""Where the arithmetic runs."""

from gpattr._backends.backend import Backend
from gpattr._backends.native.backend import NativeBackend
from gpattr._backends.reference import ReferenceBackend

BACKENDS: dict[str, type[Backend]] = {"native": NativeBackend, "reference": ReferenceBackend}
