"""The `cairn` command."""

import sys


def main() -> int:
    from cairn.cli.app import run

    return run(sys.argv[1:])


if __name__ == "__main__":
    sys.exit(main())
