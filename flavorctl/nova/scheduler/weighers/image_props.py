"""ImagePropertiesWeigher counts the image properties that a host's servers share with the request's image."""

import math
from collections.abc import Mapping
from contextlib import suppress

from flavorctl.nova.guest import BOOLEAN_IMAGE_PROPERTIES, image_properties, image_property_names, is_true
from flavorctl.nova.metadata import required_traits
from flavorctl.nova.scheduler.weighers.record import Formula
from flavorctl.nova.settings.scheduler import SchedulerConfig
from flavorctl.nova.settings.weighers import IMAGE_PROPERTY_WEIGHTS


def compared_properties(image: Mapping[str, str], nova: int) -> set[tuple[str, str]]:
    """Return the fields of Nova's ImageMetaProps that an image sets, with values that are equal where Nova's are."""
    fields = {
        name: str(is_true(value)) if name in BOOLEAN_IMAGE_PROPERTIES else value
        for name, value in image_properties(image).items()
        if name in image_property_names(nova)
    }
    for name in ("hw_numa_cpus", "hw_numa_mem"):
        if per_cell := sorted((key, value) for key, value in image.items() if key.startswith(f"{name}.")):
            fields[name] = str(per_cell)
    if traits := required_traits(image.items()):
        fields["traits_required"] = str(sorted(traits))
    return set(fields.items())


def _setting(config: SchedulerConfig) -> dict[str, float]:
    """Mirror scheduler.utils.parse_options, which leaves out the entries that it cannot read."""
    setting = {}
    for entry in config.weighers.get(IMAGE_PROPERTY_WEIGHTS, "").split(","):
        name, _, weight = entry.strip().partition("=")
        with suppress(ValueError):
            if name and math.isfinite(float(weight)):
                setting[name] = float(weight)
    return setting


def _property_weights(image: Mapping[str, str], config: SchedulerConfig) -> dict[tuple[str, str], float]:
    # While the option is 0, Nova's weigher values no host, whatever multiplier an aggregate sets.
    if not float(config.weighers.get(FORMULA.weigher.multiplier, 0)):
        return {}
    setting = _setting(config)
    properties = sorted(compared_properties(image, config.nova))
    return {(name, value): setting.get(name, 0.0) if setting else 1.0 for name, value in properties}


FORMULA = Formula("ImagePropertiesWeigher", default_multiplier=0.0, per_image_property=_property_weights)
