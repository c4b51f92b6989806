"""Which release and database the tests run on: those of the lab that FLAVORCTL_LAB names, or else the chosen ones."""

import json
import os
from pathlib import Path

RELEASES = ("yoga", "2024.1", "2025.1", "2026.2")
DATABASES = ("sqlite", "mariadb")


def _chosen(setting, choices, default):
    if (shared := os.environ.get("FLAVORCTL_LAB")) and (described := Path(shared, "lab.json")).exists():
        return json.loads(described.read_text())[setting]
    variable = f"FLAVORCTL_LAB_{setting.upper()}"
    value = os.environ.get(variable, "").lower() or default
    if value not in choices:
        raise SystemExit(f"{variable} is {value!r}, but the lab has only {', '.join(choices)}")
    return value


RELEASE = _chosen("release", RELEASES, default="2026.2")
DATABASE = _chosen("database", DATABASES, default="sqlite")
