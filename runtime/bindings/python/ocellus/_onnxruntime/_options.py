"""ONNX Runtime's options. Any can be set and read; those that change a result are heeded."""

import enum
from collections.abc import Sequence

from .. import _native
from .._types import Array, Error, Path
from ._binding import OrtValue


class GraphOptimizationLevel(enum.IntEnum):
    ORT_DISABLE_ALL = 0
    ORT_ENABLE_BASIC = 1
    ORT_ENABLE_EXTENDED = 2
    ORT_ENABLE_LAYOUT = 3
    ORT_ENABLE_ALL = 99


class ExecutionMode(enum.IntEnum):
    ORT_SEQUENTIAL = 0
    ORT_PARALLEL = 1


class ExecutionOrder(enum.IntEnum):
    DEFAULT = 0
    PRIORITY_BASED = 1
    MEMORY_EFFICIENT = 2


class _Options:
    """As in ONNX Runtime, the constructor takes nothing: `precision=` must not vanish here."""

    log_severity_level = -1
    log_verbosity_level = 0
    logid = ""

    def __init__(self) -> None:
        self._entries: dict[str, str] = {}

    def __setattr__(self, name: str, value: object) -> None:
        # Declared so that type checkers let a script set anything.
        super().__setattr__(name, value)

    def _entry(self, key: str) -> str:
        if key not in self._entries:
            raise Error(f"the options have no entry '{key}'")
        return self._entries[key]


class SessionOptions(_Options):
    """Ocellus's own options are the session's keywords."""

    enable_cpu_mem_arena = True
    enable_mem_pattern = True
    enable_mem_reuse = True
    enable_profiling = False
    execution_mode = ExecutionMode.ORT_SEQUENTIAL
    execution_order = ExecutionOrder.DEFAULT
    graph_optimization_level = GraphOptimizationLevel.ORT_ENABLE_ALL
    inter_op_num_threads = 0
    intra_op_num_threads = 0
    optimized_model_filepath = ""
    profile_file_prefix = "onnxruntime_profile_"
    use_deterministic_compute = False
    use_per_session_threads = True

    def __init__(self) -> None:
        super().__init__()
        self._sizes_by_name: dict[str, int] = {}
        self._sizes_by_denotation: dict[str, int] = {}
        self._initialisers: dict[str, Array] = {}

    def add_session_config_entry(self, key: str, value: str) -> None:
        self._entries[key] = value

    def get_session_config_entry(self, key: str) -> str:
        return self._entry(key)

    def add_free_dimension_override_by_name(self, name: str, size: int) -> None:
        self._sizes_by_name[name] = _checked_size(name, size)

    def add_free_dimension_override_by_denotation(self, denotation: str, size: int) -> None:
        self._sizes_by_denotation[denotation] = _checked_size(denotation, size)

    def add_initializer(self, name: str, value: OrtValue) -> None:
        """Replaces the model's constant of that name."""
        self._initialisers[name] = value.numpy()

    def add_external_initializers(self, names: Sequence[str], values: Sequence[OrtValue]) -> None:
        for name, value in zip(names, values, strict=True):
            self.add_initializer(name, value)

    def register_custom_ops_library(self, path: Path) -> None:
        raise Error(f"the operators of {path} need ONNX Runtime itself: install it", "unsupported")

    def has_providers(self) -> bool:
        return False


class RunOptions(_Options):
    only_execute_path_to_fetches = False

    def __init__(self) -> None:
        super().__init__()
        self._stop = _native.StopFlag()

    @property
    def terminate(self) -> bool:
        """Ends the runs that have these options, those under way too."""
        return self._stop.is_set

    @terminate.setter
    def terminate(self, value: bool) -> None:
        self._stop.is_set = bool(value)

    def add_run_config_entry(self, key: str, value: str) -> None:
        self._entries[key] = value

    def get_run_config_entry(self, key: str) -> str:
        return self._entry(key)


def _checked_size(dimension: str, size: int) -> int:
    if size < 0:
        raise Error(f"dimension '{dimension}' cannot be {size}")
    return size
