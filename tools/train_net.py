#!/usr/bin/env python
"""Train or evaluate a model: the same as `skinseg train`."""

import sys

from skinseg_d2.cli import main

if __name__ == "__main__":
    sys.exit(main(["train", *sys.argv[1:]]))
