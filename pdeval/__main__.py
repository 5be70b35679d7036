"""``python -m pdeval``."""

from pdeval.cli import main

if __name__ == "__main__":
    raise SystemExit(main())
