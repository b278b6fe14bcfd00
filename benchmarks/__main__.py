"""Runs every speed benchmark in turn, or those that are named: `python -m benchmarks meshes`."""

import os
import subprocess
import sys

from benchmarks.timing import QUIET_LIBRARIES

ALL = (
    "pyramids",
    "meshes",
    "registration",
    "segmentation",
    "scattering",
    "staining",
    "serving",
    "classroom",
    "first_picture",
    "reading",
    "commands",
    "scaling",
)

failed = []
for name in sys.argv[1:] or ALL:
    print(f"## {name}\n", flush=True)
    command = [sys.executable, "-m", f"benchmarks.{name}"]
    if subprocess.run(command, env=os.environ | QUIET_LIBRARIES, check=False).returncode:
        failed.append(name)
if failed:
    raise SystemExit(f"These failed: {', '.join(failed)}")
