"""`python -m fastsvm` is the `fastsvm` command."""

from fastsvm.cli import main

main(prog_name="fastsvm")
