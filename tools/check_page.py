"""`make lint` checks the page's scripts with this: their layout, which `--format` mends, and their types."""

import sys

from skinseg_d2.export.page_code import check_scripts

try:
    check_scripts(reformat="--format" in sys.argv)
except ChildProcessError as error:
    sys.exit(str(error))
