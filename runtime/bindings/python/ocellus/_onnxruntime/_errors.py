"""ONNX Runtime's exceptions. Each is an ocellus.Error too."""

from collections.abc import Iterator
from contextlib import contextmanager

from .._types import Error

CLASSES: dict[str, type[Error]] = {
    name: type(name, (Error,), {"__module__": __name__})
    for name in (
        "EPFail",
        "Fail",
        "InvalidArgument",
        "InvalidGraph",
        "InvalidProtobuf",
        "NoSuchFile",
        "NotImplemented",
        "RuntimeException",
    )
}
globals().update(CLASSES)  # Where pickle looks for them.

_BY_CODE = {
    "io": "NoSuchFile",
    "invalid_model": "InvalidProtobuf",
    "unsupported": "NotImplemented",
    "invalid_input": "InvalidArgument",
    "device": "Fail",
}


@contextmanager
def translated() -> Iterator[None]:
    try:
        yield
    except Error as error:
        raise CLASSES[_BY_CODE[error.code]](str(error), error.code) from None
