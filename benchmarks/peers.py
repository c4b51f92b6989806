"""The tools that are compared: how each is installed, told the catalog, and run against a lab.

Tests can use them too:

    tofu = OpenTofu(lab, tmp_path)  # installs it on first use; skip unless OpenTofu.available()
    tofu.write(workload.flavors(4))  # or write your own *.tf files and call tofu.init()
    tofu.apply()
    state = tofu.run("tofu", "show", "-json").output
"""

import fcntl
import json
import shutil
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

from benchmarks.measure import FLAVORCTL, BenchmarkError, Run, timed
from benchmarks.workload import AGGREGATES, Flavor
from flavorctl.nova.settings.scheduler import DEFAULT_FILTERS
from tests.lab.client import Lab
from tests.lab.configs import PROJECTS
from tests.lab.programs import CACHE, uv


class Peer:
    title: str
    conda: tuple[str, ...] = ()
    pypi: tuple[str, ...] = ()
    settings: tuple[tuple[str, str], ...] = ()
    grants = True

    def __init__(self, lab: Lab, work: Path) -> None:
        self.install()
        work.mkdir(exist_ok=True)
        self.lab, self.work = lab, work
        self.environ = lab.environ() | dict(self.settings) | {"XDG_STATE_HOME": str(work / "state")}

    @classmethod
    def home(cls) -> Path:
        return CACHE / "peers" / cls.__name__.lower()

    @classmethod
    def installed(cls) -> bool:
        stamp = cls.home() / "installed"
        return not cls.conda or (stamp.exists() and stamp.read_text() == " ".join(cls.conda + cls.pypi))

    @classmethod
    def available(cls) -> bool:
        return cls.installed() or shutil.which("micromamba") is not None

    @classmethod
    def install(cls) -> None:
        if cls.installed():
            return
        if not cls.available():
            raise BenchmarkError(f"{cls.title} is installed with micromamba, which is not on PATH")
        cls.home().parent.mkdir(parents=True, exist_ok=True)
        with open(f"{cls.home()}.lock", "w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            if not cls.installed():
                subprocess.run(
                    ["micromamba", "create", "-qyp", cls.home(), "-c", "conda-forge", *cls.conda], check=True
                )
                if cls.pypi:
                    uv("pip", "install", "-q", "--compile-bytecode", "-p", cls.home() / "bin/python", *cls.pypi)
                (cls.home() / "installed").write_text(" ".join(cls.conda + cls.pypi))

    def run(self, program: str, *arguments: str) -> Run:
        return timed(
            [str(self.home() / "bin" / program) if self.conda else program, *arguments], self.work, self.environ
        )

    def save(self, name: str, content: object) -> None:
        (self.work / name).write_text(json.dumps(content, indent=1))

    def write(self, flavors: list[Flavor]) -> None:
        raise NotImplementedError

    def apply(self) -> Run:
        raise NotImplementedError

    def plan(self) -> Run:
        """Fails if the tool finds changes. A tool that has no plan applies again."""
        return self.apply()


class Flavorctl(Peer):
    title = "flavorctl"

    def write(self, flavors: list[Flavor]) -> None:
        catalog = {
            "version": 1,
            "cloud": {"scheduler": {"enabled_filters": [*DEFAULT_FILTERS, "AggregateInstanceExtraSpecsFilter"]}},
            "aggregates": {name: {"hosts": hosts, "metadata": {"class": name}} for name, hosts in AGGREGATES.items()},
            "flavors": {
                f.name: f.size | {"extra_specs": f.specs} | ({"projects": f.projects} if f.projects else {})
                for f in flavors
            },
        }
        self.save("catalog.yaml", catalog)

    def apply(self, *options: str) -> Run:
        return self.run(FLAVORCTL, "apply", "catalog.yaml", "--yes", *options)

    def plan(self, *options: str) -> Run:
        return self.run(FLAVORCTL, "plan", "catalog.yaml", "--check", *options)

    def snapshot(self, *options: str) -> Run:
        (self.work / "snapshot.json").unlink(missing_ok=True)
        return self.run(FLAVORCTL, "snapshot", "--out", "snapshot.json", *options)


class BareHttp(Peer):
    """The least that the API needs for flavors and grants: 8 threads, no start-up, no checks, no aggregates."""

    title = "bare HTTP"

    def write(self, flavors: list[Flavor]) -> None:
        self.flavors = flavors

    def apply(self) -> Run:
        start = time.perf_counter()
        lab = Lab(self.lab.root, agent="bare-http")
        projects = {project["name"]: project["id"] for project in lab.keystone("GET", "/projects")["projects"]}
        existing = lab.flavors()

        def converge(flavor: Flavor) -> None:
            if not (found := existing.get(flavor.name)):
                body = flavor.size | {"name": flavor.name, "os-flavor-access:is_public": not flavor.projects}
                found = lab.nova("POST", "/flavors", {"flavor": body})["flavor"]
                for name in flavor.projects:
                    lab.nova("POST", f"/flavors/{found['id']}/action", {"addTenantAccess": {"tenant": projects[name]}})
            elif flavor.projects:
                lab.nova("GET", f"/flavors/{found['id']}/os-flavor-access")
            if found["extra_specs"] != flavor.specs:
                lab.nova("POST", f"/flavors/{found['id']}/os-extra_specs", {"extra_specs": flavor.specs})

        with ThreadPoolExecutor(8) as pool:
            list(pool.map(converge, self.flavors))
        return Run(time.perf_counter() - start)


def module_arguments(flavor: Flavor) -> dict[str, Any]:
    """OpenTofu's resource and Ansible's module happen to name these alike."""
    return {"name": flavor.name, **flavor.size, "is_public": not flavor.projects, "extra_specs": flavor.specs}


class OpenTofu(Peer):
    """Flavors and grants. Provider 1.31, the only one in conda-forge, has no aggregates."""

    title = "OpenTofu"
    conda = ("opentofu=1.11.5", "terraform-provider-openstack=1.31.0")
    settings = (("CHECKPOINT_DISABLE", "1"), ("TF_CLI_CONFIG_FILE", "tofurc"))

    def init(self) -> None:
        """Declare the provider and take it from the installed copy. With no `direct` block, no registry is asked."""
        provider = {"openstack": {"source": "registry.terraform.io/hashicorp/openstack"}}
        self.save("provider.tf.json", {"terraform": {"required_providers": provider}})
        mirror = f"  filesystem_mirror {{\n    path = {json.dumps(str(self.home() / 'plugins'))}\n  }}"
        (self.work / "tofurc").write_text(f"provider_installation {{\n{mirror}\n}}\n")
        self.run("tofu", "init", "-no-color")

    def write(self, flavors: list[Flavor]) -> None:
        by_key = {flavor.name.replace(".", "_"): flavor for flavor in flavors}
        resources = {
            "openstack_compute_flavor_v2": {key: module_arguments(flavor) for key, flavor in by_key.items()},
            "openstack_compute_flavor_access_v2": {
                f"{key}_{project}": {
                    "flavor_id": f"${{openstack_compute_flavor_v2.{key}.id}}",
                    "tenant_id": f"${{data.openstack_identity_project_v3.{project}.id}}",
                }
                for key, flavor in by_key.items()
                for project in flavor.projects
            },
        }
        projects = {"openstack_identity_project_v3": {name: {"name": name} for name in PROJECTS}}
        self.save("main.tf.json", {"data": projects, "resource": {kind: r for kind, r in resources.items() if r}})
        if not (self.work / ".terraform").exists():
            self.init()

    def apply(self) -> Run:
        return self.run("tofu", "apply", "-no-color", "-auto-approve")

    def plan(self) -> Run:
        return self.run("tofu", "plan", "-no-color", "-detailed-exitcode")


class Ansible(Peer):
    title = "Ansible"
    conda, pypi = ("python=3.12",), ("ansible==14.5.0", "openstacksdk==4.27.0")
    settings = (("ANSIBLE_PIPELINING", "1"), ("LC_ALL", "C.UTF-8"))

    def write(self, flavors: list[Flavor]) -> None:
        tasks: list[tuple[str, dict[str, Any]]] = [
            ("host_aggregate", {"name": name, "hosts": hosts, "metadata": {"class": name}})
            for name, hosts in AGGREGATES.items()
        ]
        for flavor in flavors:
            tasks.append(("compute_flavor", module_arguments(flavor)))
            tasks += [("compute_flavor_access", {"name": flavor.name, "project": name}) for name in flavor.projects]
        play = {
            "hosts": "localhost",
            "gather_facts": False,
            "vars": {"ansible_python_interpreter": str(self.home() / "bin/python")},
            "tasks": [{"name": args["name"], f"openstack.cloud.{module}": args} for module, args in tasks],
        }
        self.save("site.yml", [play])

    def apply(self, *options: str) -> Run:
        return self.run("ansible-playbook", "-i", "localhost,", "-c", "local", "site.yml", *options)

    def plan(self) -> Run:
        run = self.apply("--check", "--diff")
        if " changed=0 " not in run.output:
            raise BenchmarkError(f"Ansible's check found changes:\n{run.output[-3000:]}")
        return run


class Osism(Peer):
    """OSISM's flavor manager: flavors only."""

    title = "OSISM"
    conda, pypi = ("python=3.12",), ("openstack-flavor-manager==0.20261007.0",)
    grants = False

    def write(self, flavors: list[Flavor]) -> None:
        entries = [
            {"name": f.name, "cpus": f.size["vcpus"], "ram": f.size["ram"], "disk": f.size["disk"]}
            | {"public": not f.projects, **f.specs}
            for f in flavors
        ]
        self.save("flavors.yaml", {"reference": [], "mandatory": entries})

    def apply(self) -> Run:
        url = (self.work / "flavors.yaml").as_uri()
        return self.run("openstack-flavor-manager", "--cloud", "lab", "--name", "local", "--url", url)


PEERS: dict[str, type[Peer]] = {
    "flavorctl": Flavorctl,
    "http": BareHttp,
    "opentofu": OpenTofu,
    "ansible": Ansible,
    "osism": Osism,
}
