"""Run a command, and write its CPU seconds and peak megabytes to a file: `meter.py FILE COMMAND...`.

A new process's peak starts from its parent's, so the parent has to be one as small as this.
"""

import os
import sys

report, *command = sys.argv[1:]
_, status, usage = os.wait4(os.posix_spawn(command[0], command, os.environ), 0)
units_in_a_megabyte = 2**20 if sys.platform == "darwin" else 2**10
with open(report, "w") as file:
    print(usage.ru_utime + usage.ru_stime, usage.ru_maxrss / units_in_a_megabyte, file=file)
sys.exit(os.waitstatus_to_exitcode(status))
