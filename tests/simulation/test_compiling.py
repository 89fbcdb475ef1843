import os
import shutil
import subprocess
import sys
from pathlib import Path

import qiskit_alphagamma as ag

SCRIPT = """
from qiskit_alphagamma.simulation import kernel
from qiskit_alphagamma.simulation.compiling import entry_point
from qiskit_alphagamma.simulation.probe import double

print(kernel.__file__, entry_point(double)(21))
"""


def test_kernels_compile_where_no_cache_can_be_written(tmp_path):
    package = tmp_path / "qiskit_alphagamma"
    shutil.copytree(Path(ag.__file__).parent, package, ignore=shutil.ignore_patterns("__pycache__"))
    # The real kernel takes many seconds to compile.
    (package / "simulation" / "probe.py").write_text("def double(x):\n    return 2 * x\n")
    # A file in the place of each folder stops root too, which permissions would not.
    blocked = package / "simulation" / "__pycache__"
    blocked.touch()
    folders = dict.fromkeys(("HOME", "XDG_CACHE_HOME", "NUMBA_CACHE_DIR"), str(blocked))
    result = subprocess.run(
        [sys.executable, "-c", SCRIPT],
        cwd=tmp_path,
        env=os.environ | folders,
        capture_output=True,
        text=True,
    )
    assert result.returncode == 0, result.stderr
    assert result.stdout.split() == [str(package / "simulation" / "kernel.py"), "42"]
