"""The options of a session and of a run. Most steer parts of ONNX Runtime that Hone lacks, and are only kept."""

from collections.abc import Callable
from dataclasses import dataclass, field
from enum import IntEnum


class GraphOptimizationLevel(IntEnum):
    ORT_DISABLE_ALL = 0
    ORT_ENABLE_BASIC = 1
    ORT_ENABLE_EXTENDED = 2
    ORT_ENABLE_LAYOUT = 3
    ORT_ENABLE_ALL = 99


class ExecutionMode(IntEnum):
    ORT_SEQUENTIAL = 0
    ORT_PARALLEL = 1


class ExecutionOrder(IntEnum):
    DEFAULT = 0
    PRIORITY_BASED = 1
    MEMORY_EFFICIENT = 2


@dataclass(slots=True)
class SessionOptions:
    """`intra_op_num_threads` counts, where 0 is one for each core, and so do sizes that are fixed by name."""

    intra_op_num_threads: int = 0
    inter_op_num_threads: int = 0
    graph_optimization_level: GraphOptimizationLevel = GraphOptimizationLevel.ORT_ENABLE_ALL
    execution_mode: ExecutionMode = ExecutionMode.ORT_SEQUENTIAL
    execution_order: ExecutionOrder = ExecutionOrder.DEFAULT
    enable_cpu_mem_arena: bool = True
    enable_mem_pattern: bool = True
    enable_mem_reuse: bool = True
    enable_profiling: bool = False
    profile_file_prefix: str = "onnxruntime_profile_"
    optimized_model_filepath: str = ""
    use_deterministic_compute: bool = False
    use_per_session_threads: bool = True
    logid: str = ""
    log_severity_level: int = -1
    log_verbosity_level: int = 0
    entries: dict[str, str] = field(default_factory=dict)
    fixed_sizes: dict[str, int] = field(default_factory=dict)

    def add_session_config_entry(self, key: str, value: str) -> None:
        self.entries[key] = value

    def get_session_config_entry(self, key: str) -> str:
        if key not in self.entries:
            raise RuntimeError(f"the options have no entry {key!r}")
        return self.entries[key]

    def add_free_dimension_override_by_name(self, name: str, size: int) -> None:
        self.fixed_sizes[name] = size


class RunOptions:
    """Setting `terminate` ends the runs that use these options."""

    def __init__(self) -> None:
        self.logid, self.log_severity_level, self.log_verbosity_level = "", -1, 0
        self.only_execute_path_to_fetches = False
        self.entries: dict[str, str] = {}
        self.cancels: list[Callable[[], None]] = []
        self._terminate = False

    @property
    def terminate(self) -> bool:
        return self._terminate

    @terminate.setter
    def terminate(self, value: bool) -> None:
        self._terminate = value
        for cancel in list(self.cancels) if value else []:
            cancel()

    def add_run_config_entry(self, key: str, value: str) -> None:
        self.entries[key] = value

    def get_run_config_entry(self, key: str) -> str:
        return self.entries[key]
