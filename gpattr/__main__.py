"""``python -m gpattr``."""

import sys

from gpattr._cli import main

if __name__ == "__main__":
    sys.exit(main())
