"""What Troupe raises. A session that has raised can still be used."""


class Error(RuntimeError):
    """The base of Troupe's exceptions."""

    __module__ = "troupe"


class ModelError(Error):
    """A model file is bad, or a node was given what it cannot take."""

    __module__ = "troupe"


class InputError(Error, ValueError):
    """An input, an option or a call is wrong."""

    __module__ = "troupe"


class LimitError(Error):
    """A limit on memory, depth or size was passed."""

    __module__ = "troupe"


class ClusterError(Error):
    """A worker or a link failed."""

    __module__ = "troupe"


class CancelledError(Error):
    """A request timed out or was terminated."""

    __module__ = "troupe"
