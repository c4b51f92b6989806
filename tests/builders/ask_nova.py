"""Run by the lab's Python: answers from Nova's own code, as JSON on stdout, to the JSON request on stdin.

With `wheels`, each [nova, os-traits] pair of wheels answers in turn. Otherwise the installed Nova does.
"""

import ast
import configparser
import importlib
import json
import re
import sys
import types
import zipfile

PACKAGE = "nova.api.validation.extra_specs"

# Nova tries more patterns on each key than the default cache holds.
re._MAXCACHE = 100_000


def verdicts(probes):
    validators = importlib.import_module(f"{PACKAGE}.validators")
    refusal = sys.modules["nova.exception"].ValidationError

    def accepts(key, value):
        try:
            validators.validate(key, value)
        except refusal:
            return False
        return True

    listed = {
        name: {**validator.value, "type": validator.value["type"].__name__, "description": None}
        for name, validator in validators.VALIDATORS.items()
    }
    return {"validators": listed, "accepted": [accepts(key, value) for key, value in probes]}


def module(name, **contents):
    sys.modules[name] = types.ModuleType(name)
    vars(sys.modules[name]).update(contents)
    return sys.modules[name]


def enumerations(source):
    """A stand-in for nova.objects.fields that runs only the class that is asked for."""
    classes = {node.name: node for node in ast.parse(source).body if isinstance(node, ast.ClassDef)}

    def build(name):
        if name not in classes:
            raise AttributeError(name)
        scope = {"BaseNovaEnum": object}
        exec(ast.unparse(classes[name]), scope)
        return scope[name]

    return module("nova.objects.fields", __getattr__=build)


def load_wheel(nova, traits):
    """Makes that release's validators importable, without the rest of it and what it depends on."""
    for name in [name for name in sys.modules if name.partition(".")[0] in ("nova", "os_traits")]:
        del sys.modules[name]
    sys.path[0] = traits
    wheel = zipfile.ZipFile(nova)
    exception = module("nova.exception", ValidationError=type("ValidationError", (Exception,), {}))
    module("nova", __path__=[], exception=exception)
    module("nova.objects", __path__=[], fields=enumerations(wheel.read("nova/objects/fields.py")))
    module("nova.api", __path__=[])
    module("nova.api.validation", __path__=[f"{nova}/nova/api/validation"])
    points = configparser.ConfigParser()
    points.read_string(wheel.read(next(n for n in wheel.namelist() if n.endswith("/entry_points.txt"))).decode())

    def manager(group, **_):
        return [types.SimpleNamespace(plugin=importlib.import_module(name)) for name in points[group].values()]

    module("stevedore", extension=module("stevedore.extension", ExtensionManager=manager))
    module("oslo_log", log=importlib.import_module("logging"))


def installed(request):
    answer = verdicts(request["probes"])

    from nova import utils
    from nova.api.openstack.compute.schemas import aggregates, flavors, flavors_extraspecs, servers
    from nova.api.validation.validators import _SchemaValidator
    from nova.exception import ValidationError
    from nova.scheduler.filters import extra_specs_ops
    from nova.scheduler.host_manager import HostState

    if hasattr(flavors, "create_v255"):
        create = flavors.create_v255
    else:  # older releases keep it in a module of its own
        create = importlib.import_module("nova.api.openstack.compute.schemas.flavor_manage").create_v2_55
    flavor = create["properties"]["flavor"]["properties"]
    aggregate = aggregates.create["properties"]["aggregate"]["properties"]
    schemas = {
        **{field: flavor[field] for field in ("name", "id", "description")},
        "aggregate": aggregate["name"],
        "zone": aggregate["availability_zone"],
        "specs": flavors_extraspecs.create["properties"]["extra_specs"],
        "hints": servers._hints,
    }

    def fits(schema, document):
        try:
            _SchemaValidator(schemas[schema]).validate(document)
        except ValidationError:
            return False
        return True

    def match(value, wanted):
        try:
            return extra_specs_ops.match(value, wanted)
        except (ValueError, IndexError):
            return "raises"

    return {
        **answer,
        "fits": [fits(schema, document) for schema, document in request["documents"]],
        "matches": [[match(value, wanted) for value in request["host_values"]] for wanted in request["expressions"]],
        "classes": [utils.normalize_rc_name(text) for text in request["classes"]],
        "host_state": list(vars(HostState("host", "node", "cell"))),
    }


def main():
    request = json.load(sys.stdin)
    if "wheels" not in request:
        return installed(request)
    answers = []
    for nova, traits in request["wheels"]:
        load_wheel(nova, traits)
        answers.append(verdicts(request["probes"]))
    return answers


if __name__ == "__main__":
    json.dump(main(), sys.stdout)
