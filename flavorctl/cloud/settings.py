"""Complete a cloud's settings from the OS_* variables and with the defaults of `openstack`.

`openstack` lays the variables over the cloud that is named, so a forgotten openrc can send that cloud's password to
another address. Here they only add what its entry lacks, never an address, and nothing if they are another cloud's.
"""

import os
from collections.abc import Mapping
from typing import Any

from openstack.config import OpenStackConfig

from flavorctl import __version__
from flavorctl.errors import CloudError

Settings = dict[str, Any]

# The settings of a group say one thing in different ways, so an entry that has one of them gets none of the others.
_USER = ("username", "user_id")
_USER_DOMAIN = ("user_domain_id", "user_domain_name")
_PROJECT_DOMAIN = ("project_domain_id", "project_domain_name")
_SCOPE = ("project_id", "project_name", "domain_id", "domain_name", "system_scope", "trust_id")
_APPLICATION_CREDENTIAL = ("application_credential_id", "application_credential_name")
_SECRETS = ("password", "passcode", "token", "access_token", "client_secret", "application_credential_secret")
_LOGIN_GROUPS = (_USER, _USER_DOMAIN, _PROJECT_DOMAIN, _SCOPE, _APPLICATION_CREDENTIAL, *((name,) for name in _SECRETS))
_OLDER_NAMES = {"project_id": "tenant_id", "project_name": "tenant_name", "username": "user_name"}


class SettingsLoader(OpenStackConfig):
    """This uses the same hook as osc-lib's OSC_Config."""

    def __init__(self) -> None:
        # Without the SDK's default, the hook can tell whether an entry names an interface.
        super().__init__(app_name="flavorctl", app_version=__version__, override_defaults={"interface": None})
        self._cloud: str | None = None

    def load(self, cloud: str | None, region: str | None) -> Any:
        """Return the SDK's CloudRegion."""
        self._cloud = self.default_cloud if cloud is None else cloud
        try:
            return self.get_one(cloud, region_name=region or "")
        except LookupError:  # the SDK formats each value with the others, and the error quotes a part of the value
            raise CloudError(
                "a setting of clouds.yaml or an OS_* variable has braces, which the SDK takes to name another setting",
                "double the braces, or unset the variable if this login does not use it",
            ) from None

    def auth_config_hook(self, config: Settings) -> Settings:
        is_entry = self._cloud != self.envvar_key
        given = _given(config)
        other_cloud = _sign_of_other_cloud(self._cloud, given) if is_entry else None
        other_login = other_cloud or _sign_of_other_user(given)
        if is_entry and not other_cloud:
            _add_connection_variables(config)
        config["interface"] = config.get("interface") or "public"
        if "auth_url" not in given:  # the SDK reports this, unless the type of login needs none
            return config

        takes_variables = is_entry and not other_login
        _choose_auth_type(config, takes_variables)
        options = {option.dest: option for option in self._get_auth_loader(config).get_options()}
        if takes_variables:
            _add_login_variables(config, options)
        elif not is_entry:  # the SDK would pass the variables of another type of login on, and the plugin would fail
            config["auth"] = {name: value for name, value in config["auth"].items() if name in options}
        _add_default_domains(config, options)
        if missing := _missing_settings(config, options):
            fix = "set " + " and ".join(map(_variable_name, missing))
            if config["auth_type"] == "password" and "application_credential_secret" in given:
                fix = f"set {'auth_type' if is_entry else 'OS_AUTH_TYPE'} to v3applicationcredential"
            elif other_login:
                fix = f"add that to clouds.yaml: the OS_* variables are not used, because {other_login}"
            elif is_entry:
                fix += ", or add that to clouds.yaml"
            elif config["auth_type"] == "password":
                fix += ", or OS_AUTH_TYPE for another type of login"
            subject = f"the cloud {self._cloud} has" if is_entry else "the OS_* variables give"
            raise CloudError(f"{subject} no {' and no '.join(missing)}", fix)
        return config


def with_scope(cloud_region: Any, project_id: str) -> Any:
    """The same settings for another project. The SDK's `connect_as` would mix those of the default cloud in."""
    settings = {name: value for name, value in cloud_region.config.items() if name not in ("profile", *_SCOPE)}
    auth = {name: value for name, value in settings["auth"].items() if name not in (*_SCOPE, *_PROJECT_DOMAIN)}
    loader = OpenStackConfig(app_name="flavorctl", app_version=__version__, load_yaml_config=False, load_envvars=False)
    settings["auth"] = auth | {"project_id": project_id}
    return loader.get_one(**settings)


def _given(config: Settings) -> Settings:
    """The settings that have a value. Those of the login may stand under `auth` or beside it."""
    given = {name: value for part in (config, config["auth"]) for name, value in part.items() if value}
    return {name: given[older] for name, older in _OLDER_NAMES.items() if older in given} | given


def _variable_name(setting: str) -> str:
    return f"OS_{setting.upper()}"


def _variables(*settings: str) -> dict[str, str]:
    values = {
        name: os.environ.get(_variable_name(name)) or os.environ.get(_variable_name(_OLDER_NAMES.get(name, name)))
        for name in settings
    }
    return {name: value for name, value in values.items() if value}


def _sign_of_other_cloud(cloud: str | None, given: Settings) -> str | None:
    def unversioned(url: str) -> str:
        return url.rstrip("/").removesuffix("/v3")

    if url := os.environ.get("OS_AUTH_URL"):
        return None if unversioned(url) == unversioned(given.get("auth_url", "")) else "OS_AUTH_URL is another cloud's"
    return None if os.environ.get("OS_CLOUD", "") in ("", cloud) else "OS_CLOUD names another cloud"


def _sign_of_other_user(given: Settings) -> str | None:
    variables = _variables(*_USER, *_USER_DOMAIN, *_APPLICATION_CREDENTIAL)
    differing = [name for name, value in variables.items() if str(given.get(name, value)) != value]
    return f"{_variable_name(differing[0])} is another user's" if differing else None


def _add_connection_variables(config: Settings) -> None:
    verifies = config.get("verify", True) and not config.get("insecure")
    for group in [("interface",), ("cert", "key"), *([("cacert",)] if verifies else [])]:
        if not config.get(group[0]):
            config.update(_variables(*group))


def _choose_auth_type(config: Settings, takes_variables: bool) -> None:
    """The SDK's default is a password. If there is only a token, take that, as _auth_select_default_plugin does."""
    given = _given(config)
    if config["auth_type"] != "password" or "password" in given:
        return
    if takes_variables and given.keys().isdisjoint((*_USER, "token")):
        given |= _variables("auth_type", "token", "password")
        config["auth_type"] = given["auth_type"]
    if config["auth_type"] == "password" and "token" in given and "password" not in given:
        config["auth_type"] = "token"


def _add_login_variables(config: Settings, options: Mapping[str, Any]) -> None:
    given = _given(config)
    is_bound_to_project = "application_credential_secret" in options  # Keystone then refuses any scope
    for group in _LOGIN_GROUPS:
        if given.keys().isdisjoint(group) and not (group is _SCOPE and is_bound_to_project):
            config["auth"] |= _variables(*(name for name in group if name in options))


def _add_default_domains(config: Settings, options: Mapping[str, Any]) -> None:
    """As osc-lib's _auth_default_domain does."""
    given = _given(config)
    domain = given.get("default_domain") or os.environ.get("OS_DEFAULT_DOMAIN") or "default"
    for name, group in (("username", _USER_DOMAIN), ("project_name", _PROJECT_DOMAIN)):
        has_domain = not given.keys().isdisjoint((*group, "default_domain_id", "default_domain_name"))
        if name in given and group[0] in options and not has_domain:
            config["auth"][group[0]] = domain


def _missing_settings(config: Settings, options: Mapping[str, Any]) -> list[str]:
    """keystoneauth does not count a password or its user as required, and fails in the middle of the login."""
    given = _given(config)
    needed = [name for name, option in options.items() if option.required or name in ("password", "token")]
    if "password" in options and "username" in options and "user_id" not in given:
        needed.insert(0, "username")
    return [name for name in dict.fromkeys(needed) if name not in given]
