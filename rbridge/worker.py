"""The child process that holds R, and the only importer of rpy2.

It runs under the Python of the R environment, which has nothing of rparity's. Given a file of R code, it runs that, as
Rscript would. Otherwise it has worker.R answer one request for each line that it reads, and writes a line when done.
"""

from __future__ import annotations

import os
import sys
from importlib.metadata import version
from pathlib import Path
from typing import Any

# On import, rpy2 starts an Rscript to ask for one environment variable, which needs no package and no compiler.
_BARE_RSCRIPT = {"R_SCRIPT_DEFAULT_PACKAGES": "NULL", "R_ENABLE_JIT": "0"}
# R starts with a small heap, and loading a package then spends a third of its time on collecting garbage.
_ROOM = ("--min-nsize=3000k", "--min-vsize=128M")


def evaluate(file: Path, *options: str) -> Any:
    bare = {name: value for name, value in _BARE_RSCRIPT.items() if name not in os.environ}
    os.environ.update(bare)
    import rpy2.rinterface as ri
    from rpy2.rinterface_lib import callbacks, embedded

    for name in bare:
        del os.environ[name]
    callbacks.consolewrite_print = callbacks.consolewrite_warnerror = sys.stderr.write
    embedded.set_initoptions(("rparity", "--quiet", "--no-save", "--no-restore", "--no-init-file", *options))
    ri.initr(interactive=False)
    os.environ["RPARITY_RPY2"] = version("rpy2")
    return ri.evalr(file.read_text("utf-8"))


def serve() -> None:
    # R, and any program that it starts, must neither read the requests nor write between the replies.
    requests, replies = os.fdopen(os.dup(0)), os.fdopen(os.dup(1), "w")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    answer = evaluate(Path(__file__).with_suffix(".R"))
    print(version("rpy2"), file=replies, flush=True)
    for _ in requests:
        answer()
        sys.stderr.flush()
        print("done", file=replies, flush=True)


if __name__ == "__main__":
    if sys.argv[1:]:
        evaluate(Path(sys.argv[1]), *_ROOM)
    else:
        serve()
