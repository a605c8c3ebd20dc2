"""Run the command line as ``python -m srmvec``."""

from srmvec._cli import start

if __name__ == "__main__":
    start()
