"""Pieces of the small catalogs that the tests of the order share."""

from tests.driver import LAB_CLOUD

EXCLUSIVE = "exclusive: true"
FLAVORS = """
    flavors:
      any: {vcpus: 1, ram: 512}
      on-a: {node_class: a, vcpus: 1, ram: 512}
      on-b: {node_class: b, vcpus: 1, ram: 512}
"""


def classes(a="h1, h2", b="h3", a_has="", b_has=""):
    return f"node_classes: {{a: {{hosts: [{a}], {a_has}}}, b: {{hosts: [{b}], {b_has}}}}}\n"


def settings(pinning):
    return f"{LAB_CLOUD}  pinning: {pinning}\n"
