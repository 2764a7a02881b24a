"""What can go wrong, and the exit status of each."""


class UsvmError(Exception):
    """A failure whose message is written for the user."""

    exit_status: int


class InputError(UsvmError, ValueError):
    """Bad usage or bad input."""

    exit_status = 2


class NotCertifiedError(UsvmError, RuntimeError):
    """No certified solution: the time ran out, the engines stalled, or no margin exists."""

    exit_status = 3


class MissingExtraError(UsvmError, ImportError):
    """An optional dependency is not installed."""

    exit_status = 2

    def __init__(self, feature: str, package: str, extra: str) -> None:
        super().__init__(
            f"{feature} needs {package}: install usvm with its '{extra}' extra "
            f'(in a clone, pip install ".[{extra}]"), or pip install {package}.'
        )
