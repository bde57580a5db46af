"""Print the CPU seconds of a notebook's cells in a warm process, with Jupyter's figures."""

import contextlib
import io
import json
import os
import statistics
import sys
import time
from pathlib import Path

os.environ.update(MPLBACKEND="agg", OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1")


def draw_figures():
    if pyplot := sys.modules.get("matplotlib.pyplot"):
        for number in pyplot.get_fignums():
            pyplot.figure(number).savefig(io.BytesIO(), format="png", bbox_inches="tight")
        pyplot.close("all")


def run_once(cells):
    start, names = time.process_time(), {}
    with contextlib.redirect_stdout(io.StringIO()), contextlib.redirect_stderr(io.StringIO()):
        for cell in cells:
            exec(cell, names)
            draw_figures()
    return time.process_time() - start


if __name__ == "__main__":
    path = Path(sys.argv[1]).resolve()
    os.chdir(path.parent)
    sys.path.insert(0, "")
    sys.dont_write_bytecode = True
    notebook = json.loads(path.read_text())
    code = ["".join(c["source"]) for c in notebook["cells"] if c["cell_type"] == "code"]
    print(statistics.median([run_once(code) for _ in range(13)][3:]))
