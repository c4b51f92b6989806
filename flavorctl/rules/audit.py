"""What `audit` reports that an `ignore` list can hide. It is no Rule, as lint reads no servers and cannot raise it."""

from typing import Final

STALE_FLAVOR: Final = "stale-flavor"
