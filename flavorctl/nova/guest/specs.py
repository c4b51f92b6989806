"""Read a flavor's specs and an image's properties as Nova does at boot, but do not stop at the first fault."""

from collections.abc import Iterable, Mapping

from flavorctl.model import Flavor
from flavorctl.nova.guest.image import expected_instead, image_choices, image_properties, nova_reads_image_property
from flavorctl.nova.guest.refusals import Refusal, RefusalCode
from flavorctl.nova.guest.values import is_true, whole_number
from flavorctl.nova.releases import DEFAULT_RELEASE


class SpecReader:
    """Reads a flavor's extra specs together with an image's properties, and collects the refusals that it meets."""

    def __init__(self, flavor: Flavor, image: Mapping[str, str], nova: int = DEFAULT_RELEASE.nova) -> None:
        self.flavor = flavor
        self.extra = flavor.extra_specs
        self.nova = nova
        self.refusals: list[Refusal] = []
        self.malformed_keys: set[str] = set()
        """Checks that depend on one of these keys are skipped, so that a typo is reported only once."""
        self.has_image = bool(image)
        self.image: dict[str, str] = {}
        """The properties that the release knows and can read."""
        for name, value in image_properties(image).items() if image else ():
            if not nova_reads_image_property(name, nova):
                continue
            if expected := expected_instead(name, value, nova):
                self.malformed_keys.add(name.replace("_", ":", 1))
                self._refuse_property(name, value, expected)
            else:
                self.image[name] = value

    def refuse(
        self,
        code: RefusalCode,
        key: str | None = None,
        *,
        related: Iterable[str] = (),
        image_changes: Mapping[str, str | None] | None = None,
        flavor_changes: Mapping[str, str] | None = None,
        **details: object,
    ) -> None:
        """Note a refusal that concerns a key and the `related` ones, each of which the image may have supplied.

        Unless `image_changes` says otherwise, removing the properties that only the image has ends the refusal.
        """
        names = [image_name(one) for one in (key, *related) if one]
        involved = {name: self.image[name] for name in names if name in self.image}
        if key and key not in self.extra and image_name(key) in involved:
            details["key"] = f"the image's {image_name(key)}"
        elif key:
            details["key"] = key
        if image_changes is None:
            of_flavor = {image_name(one) for one in self.extra} if involved else set()
            image_changes = dict.fromkeys(name for name in involved if name not in of_flavor)
        at_fault = key if key in self.extra else None
        self.refusals.append(Refusal(code, at_fault, details, involved, image_changes, flavor_changes or {}))

    def refuse_malformed(self, key: str, value: str) -> None:
        self.malformed_keys.add(key)
        if self.extra.get(key) == value:
            self.refuse(RefusalCode.MALFORMED_SPEC, key, value=value)
        else:
            self._refuse_property(image_name(key), value, f"what the extra spec {key} takes")

    def _refuse_property(self, name: str, value: str, expected: str) -> None:
        details = {"name": name, "value": value, "expected": expected}
        self.refusals.append(Refusal(RefusalCode.MALFORMED_IMAGE_PROPERTY, None, details, {name: value}, {}, {}))

    def refuse_image(self, code: RefusalCode, key: str, flavor_needs: str | None = None) -> None:
        """Note that the image's value for this key is not allowed, and which value on the flavor would allow it."""
        flavor_value, image_value = self.values(key)
        changes = {key: flavor_needs} if flavor_needs else None
        name = image_name(key)
        self.refuse(
            code,
            key,
            image_changes={name: None},
            flavor_changes=changes,
            spec=key,
            name=name,
            value=image_value,
            flavor_value=flavor_value,
        )

    def refuse_contradiction(self, key: str) -> None:
        self.refuse_image(RefusalCode.IMAGE_CONTRADICTS_SPEC, key, self.values(key)[1])

    def values(self, key: str) -> tuple[str | None, str | None]:
        """Return the flavor's value, and the value of the image property that goes with the key."""
        return self.extra.get(key), self.image.get(image_name(key)) if self.image else None

    def choices(self, key: str, allowed: tuple[str, ...]) -> tuple[str | None, str | None]:
        """Return both values. One that is not allowed is refused as malformed, and returned as None."""
        flavor_value, image_value = self.values(key)
        for value in (flavor_value, image_value):
            if value and value not in allowed:
                self.refuse_malformed(key, value)
        return flavor_value if flavor_value in allowed else None, image_value if image_value in allowed else None

    def agreed_choice(self, key: str) -> str | None:
        """Return a choice that the flavor or the image may make. If both make it, they must agree."""
        if key not in self.extra and not self.image:
            return None
        flavor_value, image_value = self.choices(key, image_choices(image_name(key), self.nova))
        if flavor_value and image_value and flavor_value != image_value:
            self.refuse_contradiction(key)
        return flavor_value or image_value

    def switch(self, key: str) -> bool:
        """Return a boolean that the flavor or the image may set. If both set it, they must agree."""
        flavor_value, image_value = self.values(key)
        if flavor_value is not None and image_value is not None and is_true(flavor_value) != is_true(image_value):
            self.refuse_contradiction(key)
        return is_true(flavor_value) or is_true(image_value)

    def numbers(self, key: str) -> tuple[int, int]:
        """Return both values as numbers, with 0 for one that is absent or malformed."""
        values = self.values(key)
        for value in values:
            if value is not None and whole_number(value) is None:
                self.refuse_malformed(key, value)
        flavor_number, image_number = (whole_number(value or "0") or 0 for value in values)
        return flavor_number, image_number


def image_name(key: str) -> str:
    """Return the image property that goes with an extra spec. A trait has the same name on both."""
    return key if key.startswith("trait") else key.replace(":", "_", 1)
