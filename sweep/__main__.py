"""`python -m broodswarm.sweep` is the `broodswarm` command."""

import sys

from broodswarm.sweep.cli import main

sys.exit(main())
