"""Read the error texts of the services. No other module depends on their wording."""

import re

from flavorctl.errors import FaultCode

# The first match counts, because a failed build quotes its cause, which may be a quota or the size of the image.
_PATTERNS = {
    # From Nova's own quota driver, from unified limits, and from Cinder and Neutron as Nova passes them on.
    FaultCode.OVER_QUOTA: r"(?i)quota exceeded|over a limit|over limit|exceeds allowed|limitexceeded|ports exceeded",
    FaultCode.NO_VALID_HOST: r"^No valid host was found",
    FaultCode.BUILD_FAILED: r"Build of instance|maximum number of retries",
    FaultCode.IMAGE_TOO_LARGE: r"too small for requested image|smaller than the minimum size",
    FaultCode.MAY_NOT_NAME_HOST: r"requested_destination",  # the name of the policy rule for the `host` field
    FaultCode.UNKNOWN_PROJECT: r"is not a valid project",
    FaultCode.PLACEMENT_CONFLICT: r"conflict was encountered attempting to update resource provider",
}


def classify(fault: str) -> FaultCode | None:
    """The meaning of the text in an error reply, or in the `fault` of a server."""
    return next((code for code, pattern in _PATTERNS.items() if re.search(pattern, fault)), None)
