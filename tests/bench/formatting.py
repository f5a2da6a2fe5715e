"""How many anchors stay fresh when a formatter rewrites their code.

    python -m tests.bench.formatting FOLDER -- ruff format --line-length 60 .

The folder is copied, every symbol and heading in it is anchored, and the command is run in the copy.
Only anchors whose own lines the formatter changed are counted.
"""

import argparse
import shutil
import subprocess
import tempfile
from pathlib import Path

from cairn.anchors import verdict
from cairn.anchors.code import WorkTree
from cairn.anchors.target import Form, Target
from cairn.memory.record import Anchor, Freshness


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("command", nargs="+")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        code = WorkTree(Path(shutil.copytree(options.folder, Path(scratch, "copy"))))
        anchored = {}
        for path in sorted(code.listing().files):
            source = verdict.read(code, path)
            for target in (Target(Form.NAME, path, name, "::") for name in source.names):
                if source.has(target):
                    anchored[target] = source.stamp(target), source.excerpt(target)
        subprocess.run(options.command, cwd=code.root, check=True, stdout=subprocess.DEVNULL)
        touched = fresh = 0
        for target, (fingerprint, lines) in anchored.items():
            if verdict.read(code, target.path).excerpt(target) != lines:
                found = verdict.judge(code, Anchor(str(target), fingerprint))
                touched += 1
                fresh += found.freshness is Freshness.FRESH
                if found.reason:
                    print(found.reason)
    print(f"{len(anchored)} anchors, {touched} reformatted, {fresh} of those fresh ({fresh / touched:.1%})")


if __name__ == "__main__":
    main()
