"""Libraries that only some features need."""

import contextlib
from collections.abc import Iterator


@contextlib.contextmanager
def extra(name: str) -> Iterator[None]:
    """Says which extra to install if an import inside it fails."""
    try:
        yield
    except ModuleNotFoundError as error:
        message = f"this needs {error.name}: pip install 'troupe-runtime[{name}]'"
        raise ModuleNotFoundError(message, name=error.name) from error
