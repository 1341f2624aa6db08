"""cuBLAS, cuDNN or one of their kin cannot start or get memory, although the GPU has room and no kernel has failed.

The error's name suggests a smaller batch. NVML's figures rule that out.
"""

from __future__ import annotations

import re

from trainwatch.machine import devices
from trainwatch.memory.shortage.request import is_full
from trainwatch.model.phrases import format_bytes
from trainwatch.rules import Crash, Finding, rule


@rule("cuda-library-start")
def library_start(crash: Crash) -> Finding | None:
    gpu = devices.fullest_in_use()
    status = re.search(r"CU(BLAS|DNN|SOLVER|SPARSE|FFT)_\w+", crash.message)
    if status is None or gpu is None or is_full(gpu) or devices.lasting_error():
        return None
    return Finding(
        f"cu{status[1]} failed although {gpu.name} has {format_bytes(gpu.free)} free",
        "The GPU is not short of memory now, and CUDA reports no failed kernel. "
        "A second copy of the library on the search path, or one that does not fit the driver, gives this error too.",
        crash.site,
        evidence={gpu.name: f"{format_bytes(gpu.used)} of {format_bytes(gpu.total)} in use"},
        advice="Restart the kernel. If it fails again, run `%trainwatch doctor`, "
        "and start Jupyter without CUDA's folders in `LD_LIBRARY_PATH` or `PATH`.",
    )
