import os


def name_of(model: object) -> str:
    """For the line that says where a model runs."""
    if isinstance(model, str | os.PathLike):
        return os.fsdecode(model).encode(errors="replace").decode()
    return f"a model of {len(model):,} bytes" if isinstance(model, bytes) else "a model"
