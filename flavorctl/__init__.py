"""OpenStack flavors and host aggregates as code, checked against what Nova's scheduler will do."""

__version__ = "0.2.0"
