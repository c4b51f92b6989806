"""How the OS_* variables complete a cloud of clouds.yaml, and which regions, roles and certificates are accepted."""

import json
import ssl
import subprocess
import threading

import pytest

from flavorctl.cloud.connect import connect
from flavorctl.cloud.read import read_aggregates
from flavorctl.cloud.settings import SettingsLoader
from flavorctl.errors import CloudError
from tests.driver import flavorctl, write_catalog
from tests.lab.proxy import Server

URL = "https://a.invalid/v3"
HORIZON = {"auth_url": URL, "username": "me", "user_domain_name": "Default", "project_id": "p"}


@pytest.fixture
def configure(monkeypatch, tmp_path):
    """Write a clouds.yaml that has the cloud `a`, and set variables."""

    def configure(entry, **variables):
        (tmp_path / "clouds.json").write_text(json.dumps({"clouds": {"a": entry}}))
        monkeypatch.setenv("OS_CLIENT_CONFIG_FILE", str(tmp_path / "clouds.json"))
        monkeypatch.delenv("OS_CLOUD", raising=False)
        for name, value in variables.items():
            monkeypatch.setenv(f"OS_{name.upper()}", str(value))

    return configure


def settings(cloud="a"):
    return SettingsLoader().load(cloud, None).config


@pytest.mark.parametrize("variables", [{}, {"cloud": "a"}, {"auth_url": "https://a.invalid/", "username": "me"}])
def test_variables_add_what_the_entry_lacks(configure, variables):
    configure({"auth": HORIZON}, password="{pw}", cacert="ca.pem", interface="internal", **variables)
    found = settings()
    assert (found["auth"], found["cacert"], found["interface"]) == (
        HORIZON | {"password": "{pw}"},
        "ca.pem",
        "internal",
    )


def test_variables_replace_nothing_and_give_no_address(configure):
    entry = {"auth": HORIZON | {"password": "own"}, "cacert": "own.pem", "interface": "public"}
    configure(entry)
    alone = settings()
    others = {"project_name": "x", "user_domain_id": "x", "system_scope": "all", "auth_type": "token", "token": "x"}
    configure(
        entry, password="x", cacert="x", interface="admin", compute_endpoint_override="https://b.invalid", **others
    )
    assert settings() == alone

    configure({"auth": {"username": "me", "password": "own"}}, auth_url="https://b.invalid")
    with pytest.raises(CloudError, match="auth_url"):
        connect("a")


@pytest.mark.parametrize("variable", ["auth_url", "cloud", "username"])
def test_the_password_of_another_cloud_or_user_is_not_taken(configure, variable):
    configure({"auth": HORIZON}, password="theirs", **{variable: "other"})
    with pytest.raises(CloudError, match="the cloud a has no password") as caught:
        settings()
    assert f"not used, because OS_{variable.upper()}" in caught.value.fix


def test_an_application_credential_takes_its_secret_and_no_scope(configure):
    auth = {"auth_url": URL, "application_credential_id": "i"}
    configure({"auth_type": "v3applicationcredential", "auth": auth}, application_credential_secret="s", project_id="p")
    assert settings()["auth"] == auth | {"application_credential_secret": "s"}


@pytest.mark.parametrize(
    ("variables", "domains"),
    [
        ({}, {"user_domain_id": "default", "project_domain_id": "default"}),
        ({"default_domain": "d", "user_domain_name": "u"}, {"user_domain_name": "u", "project_domain_id": "d"}),
        ({"domain_name": "d"}, {"user_domain_name": "d", "project_domain_name": "d"}),
    ],
)
def test_domains_default_as_in_the_client(configure, variables, domains):
    configure({}, auth_url=URL, username="me", password="pw", project_name="p", **variables)
    assert {name: value for name, value in settings(None)["auth"].items() if "domain" in name} == domains


@pytest.mark.parametrize(
    ("variables", "missing"),
    [({"username": "me"}, "OS_PASSWORD"), ({"password": "pw"}, "OS_USERNAME"), ({"auth_type": "token"}, "OS_TOKEN")],
)
def test_a_missing_variable_is_named(configure, tmp_path, variables, missing):
    configure({}, auth_url=URL, **variables)
    assert f"fix: set {missing}" in flavorctl("snapshot", "--out", tmp_path / "cloud.json", status=1).err


def test_the_older_name_of_the_users_setting_is_taken(configure):
    configure({"auth": {"auth_url": URL, "user_name": "me", "password": "pw"}})
    assert settings()["auth"] == {"auth_url": URL, "username": "me", "password": "pw", "user_domain_id": "default"}


def test_an_application_credential_needs_its_type_of_login(configure):
    configure({"auth": {"auth_url": URL, "application_credential_id": "i", "application_credential_secret": "s"}})
    with pytest.raises(CloudError) as caught:
        settings()
    assert caught.value.fix == "set auth_type to v3applicationcredential"


def test_braces_in_an_unused_secret_are_reported_without_it(configure, tmp_path):
    configure({}, auth_url=URL, username="me", password="pw", client_secret="a{hunter2}b")
    err = flavorctl("snapshot", "--out", tmp_path / "cloud.json", status=1).err
    assert "has braces" in err and "hunter2" not in err


# On the lab


@pytest.fixture
def admin(lab):
    """The settings of the lab's admin."""
    return json.loads(lab.clouds_file.read_text())["clouds"]["lab"]["auth"]


@pytest.fixture
def catalog(tmp_path):
    return write_catalog(tmp_path, "flavors: {a: {vcpus: 1, ram: 512, disk: 1, projects: [web]}}")


def without(auth, *names):
    return {name: value for name, value in auth.items() if name not in names}


def test_a_password_or_a_token_from_the_variables_logs_in(lab, admin, configure):
    configure({"auth": without(admin, "password", "user_domain_id", "project_domain_id")}, password=admin["password"])
    assert connect("a").login.user == "admin"
    configure({}, **admin | {"password": "", "token": lab.token()})
    assert connect().login.user == "admin"


def test_another_project_gets_nothing_from_the_default_cloud(lab, admin, proxy, configure):
    lab.grant_role("admin", "admin", lab.project_id("web"))
    configure({"auth": admin}, auth_url=proxy.urls["keystone"], compute_endpoint_override=f"{proxy.urls['nova']}/v2.1")
    session = connect("a").scoped_to(lab.project_id("web"))
    session.get("compute", "/flavors")
    assert session.project_id == lab.project_id("web") and proxy.requests == []


def add_endpoint(lab, service_type, url):
    (service,) = lab.keystone("GET", f"/services?type={service_type}")["services"]
    endpoint = {"service_id": service["id"], "interface": "public", "region_id": "Another", "url": url}
    return lab.keystone("POST", "/endpoints", {"endpoint": endpoint})["endpoint"]["id"]


def test_without_a_region_every_endpoint_is_in_novas(lab, admin, proxy, configure, catalog):
    """The proxy stands for the other region."""
    lab.keystone("POST", "/regions", {"region": {"id": "Another"}})
    (own,) = [
        e for e in lab.keystone("GET", "/endpoints?interface=public")["endpoints"] if e["url"] == lab.urls["placement"]
    ]
    add_endpoint(lab, "placement", proxy.urls["placement"])
    configure({"auth": admin})
    assert "Plan for RegionOne" in flavorctl("plan", catalog, "--os-cloud", "a").out
    # Once more with the two endpoints in the other order, whichever Keystone lists first.
    (other,) = lab.keystone("GET", "/endpoints?region_id=Another")["endpoints"]
    for endpoint, becomes in ((own, other), (other, own)):
        lab.keystone(
            "PATCH",
            f"/endpoints/{endpoint['id']}",
            {"endpoint": {name: becomes[name] for name in ("url", "region_id")}},
        )
    flavorctl("plan", catalog, "--os-cloud", "a")
    assert proxy.requests == []

    add_endpoint(lab, "compute", f"{proxy.urls['nova']}/v2.1")
    assert "Another, RegionOne" in flavorctl("plan", catalog, "--os-cloud", "a", status=1).err
    flavorctl("plan", catalog, "--os-cloud", "a", "--os-region-name", "RegionOne")
    assert proxy.requests == []


def test_a_reader_is_refused_even_if_the_policy_shows_aggregates(lab, catalog):
    lab.create_flavor("a", projects=["web"])
    lab.policy("nova", {"os_compute_api:os-aggregates:index": "role:reader"})
    lab.policy("placement", {"placement:traits:list": "role:reader"})
    assert lab.nova("GET", "/os-aggregates", cloud="lab-finance") == {"aggregates": []}
    assert (
        "hides other projects' private flavors" in flavorctl("plan", catalog, "--os-cloud", "lab-finance", status=1).err
    )


def test_a_site_may_give_novas_admin_rights_to_another_role(lab):
    lab.create_aggregate("zone")
    lab.policy("nova", {"context_is_admin": "role:member", "os_compute_api:os-aggregates:index": "role:member"})
    assert list(read_aggregates(connect("lab-finance"))) == ["zone"]


def test_only_a_user_without_the_admin_role_is_told_to_get_it(lab, catalog):
    lab.policy("nova", {"os_compute_api:os-aggregates:index": "!"})
    as_admin, as_member = (flavorctl("plan", catalog, "--os-cloud", name, status=1).err for name in ("lab", "lab-web"))
    assert "check what else the service's policy asks for" in as_admin and "use credentials" not in as_admin
    assert "use credentials with the admin role" in as_member


def test_an_admin_with_the_system_scope_is_told_to_name_a_project(lab, admin, configure, catalog):
    configure({"auth": without(admin, "project_name", "project_domain_id") | {"system_scope": "all"}})
    # An older Nova does not enforce scopes, and this rule refuses the login there too.
    lab.policy("nova", {"os_compute_api:os-aggregates:index": "role:admin and not system_scope:all"})
    err = flavorctl("plan", catalog, "--os-cloud", "a", status=1).err
    assert "not scoped to a project" in err and "admin role" not in err


@pytest.fixture
def tls_front(proxy, tmp_path):
    """Start a server that speaks TLS for one of the proxy's services, with a certificate that signs itself."""
    certificate, key, servers = tmp_path / "front.pem", tmp_path / "front.key", []
    command = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 1 -subj /CN=front"
    files = ["-addext", "subjectAltName=IP:127.0.0.1", "-out", certificate, "-keyout", key]
    subprocess.run([*command.split(), *files], check=True, capture_output=True)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(certificate, key)

    def start(service):
        server = Server(proxy, service)
        server.socket = context.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        servers.append(server)
        return f"https://127.0.0.1:{server.server_port}"

    yield start
    for server in servers:
        server.shutdown()
        server.server_close()


@pytest.mark.parametrize(("service", "path"), [("keystone", ""), ("keystone", "/v3"), ("nova", "/v2.1")])
def test_a_private_ca_is_named_and_taken_from_the_variable(admin, tls_front, configure, tmp_path, service, path):
    url = tls_front(service) + path
    entry = (
        {"auth": admin | {"auth_url": url}}
        if service == "keystone"
        else {"auth": admin, "compute_endpoint_override": url}
    )
    configure(entry)
    with pytest.raises(CloudError, match=r"TLS certificate is not accepted: self.signed") as caught:
        connect("a")
    assert "OS_CACERT" in caught.value.fix
    configure(entry, cacert=tmp_path / "front.pem")
    assert connect("a").get("compute", "/flavors").status == 200
