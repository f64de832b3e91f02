"""Tables on disk, read and written in batches. Importing this needs the ``files`` extra."""

from gpattr._support.errors import import_extra

import_extra("pyarrow", "files")
