"""Tell which ids and keys no request can name."""

from flavorctl.model import Cloud


def fits_in_a_url(text: object) -> bool:
    """requests resolves `.` and `..` however they are quoted, so a DELETE of one would hit its parent."""
    return text not in (".", "..")


def flavors_with_unreadable_grants(cloud: Cloud) -> list[str]:
    """The cloud shows these private flavors as granted to no project, which may be wrong."""
    return [name for name, flavor in cloud.flavors.items() if not (flavor.public or fits_in_a_url(flavor.id))]


def notes_on_unreadable_grants(cloud: Cloud) -> list[str]:
    return [
        f"the grants of the flavor {name} cannot be read, as its id {cloud.flavors[name].id!r} cannot be part of a "
        "URL. It is taken to have none, but some projects may be able to boot it"
        for name in flavors_with_unreadable_grants(cloud)
    ]
