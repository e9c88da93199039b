"""`python -m octgauge`, for where the command is not on the PATH."""

from octgauge.cli.app import main

main()
