"""Refuse any cloud other than the one that a catalog or a saved plan is for."""

from urllib.parse import urlsplit

from flavorctl.catalog.declared import Catalog
from flavorctl.errors import RefusedError


def normalized_url(url: str) -> str:
    """Keystone's URL without the parts that may differ between two spellings of it, such as a default port."""
    try:
        parts = urlsplit(url.strip().lower())
    except ValueError:
        return url
    address = parts.netloc.rpartition("@")[2].removesuffix({"http": ":80", "https": ":443"}.get(parts.scheme, ""))
    return f"{parts.scheme}://{address}{parts.path.rstrip('/').removesuffix('/v3')}"


def check_same_cloud(what: str, auth_url: str | None, region: str | None, found_url: str, found_region: str) -> None:
    if region is not None and region != found_region:
        fix = "choose the right region with --os-region-name or --os-cloud, or the right snapshot"
        raise RefusedError(f"{what} is for the region {region}, and this is {found_region or 'none'}", fix)
    if auth_url is not None and normalized_url(auth_url) != normalized_url(found_url):
        fix = "choose the right cloud with --os-cloud or OS_CLOUD, or the right snapshot"
        raise RefusedError(f"{what} is for the cloud at {normalized_url(auth_url)}, and this is {found_url}", fix)


def check_expected(catalog: Catalog, auth_url: str, region: str) -> None:
    what = f"by its cloud.expect, {catalog.root}"
    check_same_cloud(what, catalog.expect.get("auth_url"), catalog.expect.get("region"), auth_url, region)
