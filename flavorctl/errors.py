"""Failures that end a command with a message and exit status 1, never with a traceback."""

from enum import Enum, auto

from flavorctl.spelling import Typo


class FlavorctlError(Exception):
    """A problem that the user can fix. `fix` says how."""

    def __init__(self, message: str, fix: str | None = None) -> None:
        super().__init__(message)
        self.message = message
        self.fix = fix


class InputError(FlavorctlError):
    """A file or argument cannot be used. `typo` is the name in it that `fix` offers to correct."""

    def __init__(self, message: str, fix: str | None = None, *, typo: Typo | None = None) -> None:
        super().__init__(message, fix)
        self.typo = typo


class RefusedError(FlavorctlError):
    """A safety check stopped the command before it changed anything."""


class FaultCode(Enum):
    """What a service's error text means, where the HTTP status does not say. cloud/faults.py assigns the codes."""

    OVER_QUOTA = auto()
    NO_VALID_HOST = auto()
    BUILD_FAILED = auto()
    """The scheduler chose a host, and that host could not build the server."""
    IMAGE_TOO_LARGE = auto()
    MAY_NOT_NAME_HOST = auto()
    """Nova's policy does not let these credentials choose a server's host."""
    UNKNOWN_PROJECT = auto()
    PLACEMENT_CONFLICT = auto()
    """Nova could not update a resource provider, because another writer changed it first."""


class CloudError(FlavorctlError):
    """A request failed.

    `status` is the HTTP status, or None if no reply came. `fault` is the service's own error text, which is only for
    showing to the user. Branch on `code`, which says what that text means.
    """

    def __init__(
        self,
        message: str,
        fix: str | None = None,
        status: int | None = None,
        *,
        fault: str = "",
        code: FaultCode | None = None,
    ) -> None:
        super().__init__(message, fix)
        self.status, self.fault, self.code = status, fault, code
