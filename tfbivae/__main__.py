"""`python -m tfbivae` is the `tfbivae` command."""

from tfbivae.cli import main

if __name__ == "__main__":
    raise SystemExit(main())
