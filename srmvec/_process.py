"""Remember which process imported the package, so that a forked child can tell that it is one."""

import os

IMPORTING_PROCESS = os.getpid()
