"""A quicker start. Most of `import apache_beam` goes on optional connectors that a job here never uses."""

import gc
import importlib.machinery
import importlib.util
import logging
import os
import sys
from collections.abc import Sequence

# Beam tries each of these and carries on without it. Any of them can still be imported afterwards.
_OPTIONAL = frozenset(
    {
        "apache_beam.io.aws.s3filesystem",
        "apache_beam.io.azure",
        "apache_beam.io.gcp.bigquery",
        "apache_beam.io.gcp.gcsfilesystem",
        "apache_beam.io.hadoopfilesystem",
        "apitools",
        "bson",
        "dill",
        "google.api_core",
        "pandas",
        "pyarrow.parquet",
    }
)
# Beam needs these to exist, so they load on first use.
_DEFERRED = frozenset({"google.cloud.dataflow", "httplib2"})
# Libraries must start no threads: every core has a worker already, and only a process with one thread can fork safely.
ONE_THREAD = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "OPENCV_FOR_THREADS_NUM"), "1") | {
    "JE_ARROW_MALLOC_CONF": "background_thread:false"
}


def trim_imports() -> None:
    """Call before Beam is imported, and only in a process that is augbeam's own."""
    if "apache_beam" not in sys.modules:
        os.environ.update(ONE_THREAD | dict(os.environ))
        sys.meta_path.insert(0, _Trimmer())
        logging.getLogger("apache_beam.io.mongodbio").disabled = True  # it would warn that bson is missing
        collect_garbage_rarely()


def collect_garbage_rarely() -> None:
    """Imports and frames make many objects and few cycles, and a full collection takes a tenth of a second."""
    gc.set_threshold(50_000)


class _Trimmer:
    def find_spec(
        self, name: str, path: Sequence[str] | None, target: object = None
    ) -> importlib.machinery.ModuleSpec | None:
        beam = sys.modules.get("apache_beam")
        if beam is None or hasattr(beam, "__version__"):  # Beam sets this when its import is done
            return None
        if name in _OPTIONAL:
            raise ModuleNotFoundError(f"{name} is left out of Beam's import", name=name)
        if name not in _DEFERRED:
            return None
        spec = importlib.machinery.PathFinder.find_spec(name, path)
        if spec and spec.loader:
            spec.loader = importlib.util.LazyLoader(spec.loader)
        return spec
