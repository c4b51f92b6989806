"""Find the cloud's settings as `openstack` does, without letting a password into any message."""

import logging

from flavorctl.cloud.session import DEFAULT_CONCURRENCY, Session
from flavorctl.errors import CloudError


def connect(
    cloud: str | None = None,
    region: str | None = None,
    *,
    concurrency: int = DEFAULT_CONCURRENCY,
    timeout: float | None = None,
) -> Session:
    """Log in to the cloud that `openstack` would choose."""
    import yaml
    from keystoneauth1.exceptions import ClientException
    from openstack.exceptions import SDKException

    from flavorctl.cloud.settings import SettingsLoader

    logging.getLogger("keystoneauth").handlers = [logging.NullHandler()]  # its warnings quote URLs, passwords and all
    logging.getLogger("openstack.config").handlers = [logging.NullHandler()]  # and these repeat our own errors
    logging.getLogger("openstack.config").addFilter(_refuse_skipped_file)
    fix = "name a cloud of clouds.yaml with --os-cloud or OS_CLOUD, or set the OS_* variables"
    try:
        return Session(SettingsLoader().load(cloud, region), concurrency, timeout)
    except yaml.YAMLError as error:  # an older SDK raises this, and a newer one skips the file
        position = getattr(error, "problem_mark", error)
        raise _broken_file(getattr(position, "name", "the clouds file"), error) from None
    except (TypeError, AttributeError) as error:  # the SDK does not check what the file holds
        fix = "look for a misspelt or empty entry in clouds.yaml, and quote values that look like dates"
        reason = str(error).partition(" argument '")[0]  # a typo in the YAML can turn a password into a key
        raise CloudError(f"the cloud's settings cannot be used: {reason}", fix) from None
    except (SDKException, ClientException, OSError, ValueError) as error:
        raise CloudError(f"no cloud to talk to: {str(error).rstrip('.')}", fix) from None


def _refuse_skipped_file(record: logging.LogRecord) -> bool:
    """The SDK only logs a file that it cannot parse, and goes on to the next, where the name may be another cloud's."""
    match record.args:
        case (path, Exception() as error) if str(record.msg).startswith("Skipping config file"):
            raise _broken_file(str(path), error)
    return True


def _broken_file(path: str, error: Exception) -> CloudError:
    """The parser's own words are left out: they may quote a password."""
    position = getattr(error, "problem_mark", None)
    fix = "check the indentation, and quote a password that has punctuation in it"
    return CloudError(f"{path} cannot be parsed" + (f" at line {position.line + 1}" if position else ""), fix)
