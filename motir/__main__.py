"""`python -m motir`."""

from motir.cli.main import main

main()
