"""`python -m harness COMMAND...`: run a command with a PostgreSQL and a Redis of its own."""

import os
import subprocess
import sys

from harness.servers import running_servers

with running_servers() as servers:
    status = subprocess.call(sys.argv[1:], env=os.environ | servers.urls)
sys.exit(status)
