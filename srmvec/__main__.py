"""Run the command line as ``python -m srmvec``."""

import sys

from srmvec._cli import main

if __name__ == "__main__":
    sys.exit(main())
