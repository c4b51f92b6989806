"""Word the changes that end a conflict between a flavor and an image, and make them to a request."""

from dataclasses import replace

from flavorctl.nova.guest import Refusal, image_properties
from flavorctl.nova.request import BootRequest

_FIELD_UNITS = {"ram": "MiB", "disk": "GiB"}


def conflict_fix(refusal: Refusal) -> str | None:
    """The image's side comes first, because a flavor's specs hold for every image and may protect its servers."""
    added = [f"{name}={value}" for name, value in refusal.image_changes.items() if value is not None]
    removed = [name for name, value in refusal.image_changes.items() if value is None]
    on_image = [f"set {' and '.join(added)} on the image"] if added else []
    on_image += [f"remove {' and '.join(removed)} from the image"] if removed else []
    specs = [f"{key}: {value}" for key, value in refusal.flavor_changes.items() if key not in _FIELD_UNITS]
    choices = [" and ".join(on_image), specs and f"set {' and '.join(specs)} on the flavor"]
    for field, unit in _FIELD_UNITS.items():
        if field in refusal.flavor_changes:
            choices.append(f"use a flavor whose {field} is {refusal.flavor_changes[field]} {unit} or more")
            choices.append("boot from a volume" if field == "disk" else "use a smaller image")
    return ", or ".join(str(choice) for choice in choices if choice) or None


def without_conflict(boot: BootRequest, refusal: Refusal) -> BootRequest:
    """Return the request after the first choice that `conflict_fix` gives."""
    if refusal.image_changes:
        changed = {**image_properties(boot.image_properties), **refusal.image_changes}
        return replace(boot, image_properties={name: value for name, value in changed.items() if value is not None})
    flavor, changes = boot.flavor, dict(refusal.flavor_changes)
    ram, disk = int(changes.pop("ram", flavor.ram)), int(changes.pop("disk", flavor.disk))
    return replace(boot, flavor=replace(flavor, ram=ram, disk=disk, extra_specs={**flavor.extra_specs, **changes}))
