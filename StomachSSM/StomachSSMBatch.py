#!/usr/bin/env python-real
"""Entry point of the StomachSSMBatch CLI module of 3D Slicer, which runs `stomach-ssm batch`."""

import sys
from pathlib import Path

if __name__ == "__main__":
    script_path = Path(__file__).resolve()
    # The packages are beside this file in a checkout, and in qt-scripted-modules once installed.
    sys.path[:0] = [str(script_path.parent), str(script_path.parents[1] / "qt-scripted-modules")]
    from StomachSSMLib.jobs.batch_cli import main

    sys.exit(main(script_path.with_suffix(".xml"), sys.argv[1:]))
