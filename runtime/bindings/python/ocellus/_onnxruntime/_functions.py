"""The functions of ONNX Runtime's module."""

from dataclasses import dataclass

from .. import _native
from .._session import list_devices
from .._types import Error

PROVIDER = "OcellusExecutionProvider"


@dataclass
class _Settings:
    seed: int | None = None


settings = _Settings()


def get_available_providers() -> list[str]:
    return [PROVIDER]


def get_all_providers() -> list[str]:
    return [PROVIDER]


def get_device() -> str:
    """The kind that a session takes by default: "GPU" or "CPU"."""
    try:
        devices = list_devices()
    except Error:
        return "CPU"  # A session gives the cause.
    return "GPU" if any(device.kind == "gpu" for device in devices) else "CPU"


def get_build_info() -> str:
    return f"Ocellus {_native.version}"


def set_seed(seed: int) -> None:
    """For the random operators of the sessions that are made from now on."""
    settings.seed = seed % 2**64


def set_default_logger_severity(severity: int) -> None:
    """Ignored: Ocellus logs only if OCELLUS_LOG or a log sink is set."""


def set_default_logger_verbosity(verbosity: int) -> None:
    """Ignored, like the severity."""


def disable_telemetry_events() -> None:
    """Ocellus has no telemetry."""


def enable_telemetry_events() -> None:
    """Ocellus has no telemetry."""


def preload_dlls(*_: object, **__: object) -> None:
    """Ocellus needs none of CUDA's libraries."""
