"""Ansible's templates: what Jinja2 makes of them, what is left to Ansible, and the bounds on size and work."""

import jinja2
import pytest

from flavorctl.errors import InputError
from flavorctl.importers.formats.ansible import templates
from flavorctl.importers.formats.ansible.templates import Variables
from flavorctl.importers.formats.documents import Unreadable, Verbatim

KNOWN = {
    "n": 3,
    "s": "4",
    "gb": 1.5,
    "one": {"a": 1, "b": "{{ n }}", "c": "{{ one.a }}"},
    "two": {"a": 2},
    "l": [1, "{{ s }}"],
    "secret": Unreadable("is encrypted"),
    "partly": {"open": 1, "closed": "{{ secret }}"},
    "raw": Verbatim("{{ n }}"),
}
ENCRYPTED = Unreadable("is encrypted")


def resolved(template, **more):
    return Variables(KNOWN | more | {"x": template}, "file").resolve("x")


@pytest.mark.parametrize(
    "expression",
    [
        "1024 * gb | default(1) | int",
        "(1024 * gb) | int",
        "1 + 2 * s | int",
        "-n | abs",
        "2 ** 3 ** 2",
        "7 // 2 + 7 % 2 + 7 / 2",
        "n ~ s",
        "n if s == '4' and n > 2 else 0",
        "(gb * 3) | round | int",
        "'%s-%02d' | format(s, n)",
        "'%s' % n",
        "'a.b'.split('.') | join('-') | upper | replace('A', 'c')",
        "two.missing.deeper | default(7) if false else two.missing | default(8)",
        "[3, 1, 2] | sort | map('string') | select('ne', '2') | list",
        "'12 GB' | int",
        "range(3) | list + [s[0:1]]",
        "two.missing is defined",
    ],
)
def test_an_expression_has_the_value_that_jinja_gives_it(expression):
    expected = jinja2.Environment().compile_expression(expression)(n=3, s="4", gb=1.5, two={"a": 2})
    value = resolved(f"{{{{ {expression} }}}}")
    assert (value, type(value)) == (expected, type(expected))


@pytest.mark.parametrize(
    ("template", "value"),
    [
        ("{{ 1024 * gb | default(1) | int }}", 1024),
        ("{{ one.c }}", 1),
        ("{{one['a']}}-{{ l[1] }}", "1-4"),
        ("{{ l + [n] }}", [1, "4", 3]),
        ("{{ l | map('int') | max }}", 4),
        ("{{ '4' in l }}", True),
        ("{{ one | combine(two, [{'c': true}]) }}", {"a": 2, "b": 3, "c": True}),
        ("{{ {'k': one} | combine({'k': two}, recursive=true) }}", {"k": {"a": 2, "b": 3, "c": 1}}),
        ("{{ 'yes' | bool | ternary(n, 0) }}", 3),
        ("{{ two.missing.deeper | default(7) }}", 7),
        ("{% for k, v in one.items() if v > 1 %}{{ k }}={{ v }}{% endfor %}", "b=3"),
        ("{% set m = n * 2 %}\n{% if m > 5 %}\n{{ [m] }}{% endif %}{# why #}", [6]),
        ("{{ n }}\n", 3),
        ("{{ s }}\n", "4\n"),
        ("{{ raw }}", "{{ n }}"),
        ("{{ '{{ n }}' }}", "{{ n }}"),
        ({"kept": 1, "gone": "{{ two.missing | default(omit) }}"}, {"kept": 1}),
        ("{{ partly.open }}", 1),
        ("{{ partly | combine(two) }}", {"open": 1, "closed": ENCRYPTED, "a": 2}),
        ("{{ partly | string }}", ENCRYPTED),
        ("{{ 'a' ~ partly }}", ENCRYPTED),
        ("{{ secret | default(1) | int }}", ENCRYPTED),
    ],
)
def test_templates_are_filled_in_as_by_ansible(template, value):
    assert resolved(template) == value


@pytest.mark.parametrize(
    "template",
    [
        "{{ lookup('env', 'HOME') }}",
        "{{ elsewhere | default(1) }}",
        "{{ 1 if elsewhere is defined else 2 }}",
        "{{ two.missing }}",
        "{{ n | to_json }}",
        "{{ n // 0 }}",
        "{{ one.items }}",
        "{{ one.__class__ }}",
        "{{ l.append(1) }}",
        "{{ 'a' ~ omit }}",
        "{{ '\\n' }}",
        "{{ one | combine(two, list_merge='append') }}",
        "{% include 'other' %}",
        "{% macro again() %}{{ again() }}{% endmacro %}{{ again() }}",
        "{% for a in l recursive %}{{ loop(l) }}{% endfor %}",
        "{{ n",
        "{{ }}",
        "{{ " + "(" * 2000 + "1" + ")" * 2000 + " }}",
    ],
    ids=lambda template: template[:40],
)
def test_all_else_is_left_to_ansible(template):
    assert isinstance(resolved(template), Unreadable)


@pytest.mark.parametrize(
    "expression",
    [
        "9**9**9",
        "'a' * 10**10",
        "10**10 * [1]",
        "((9**19)**19)**19",
        "'%9999999999d' % 1",
        "'%*d' | format(10**10, 1)",
        "'%(a)9999999999s' | format(a=1)",
        "'{:9999999999}'.format(1)",
        "'a'.center(10**10)",
        "'%9999999999d' is even",
        "range(10**10) | list",
        "range(10**5) | join('a' * 10**5)",
        "('a' * 10**5) | replace('a', 'a' * 10**5)",
        "1 | round(10**10, 'ceil')",
    ],
)
def test_no_single_step_makes_a_huge_value(expression):
    assert isinstance(resolved(f"{{{{ {expression} }}}}"), Unreadable)


@pytest.mark.parametrize(
    "template",
    [
        "{% for a in range(999) %}{% for b in range(999) %}{% for c in range(999) %}" + "{% endfor %}" * 3,
        "{% set r = 'a' * 999 %}{% for a in r %}{% for b in r %}{% for c in r %}" + "{% endfor %}" * 3,
        "{% set a = (1, 1) %}" + "{% set a = (a, a, a, a) %}" * 25 + "{{ {a: 1} }}",
        "{% set a = [1] %}" + "{% set a = a + a %}" * 60,
        "{{ v11 }}",
    ],
    ids=["ranges", "text", "tuples", "lists", "variables"],
)
def test_the_work_of_a_whole_file_is_bounded(template, monkeypatch):
    monkeypatch.setattr(templates, "MAX_STEPS", 20_000)
    repeating = {f"v{n}": [f"{{{{ v{n - 1} }}}}"] * 10 if n else 1 for n in range(12)}
    with pytest.raises(InputError, match="templates expand to more than"):
        resolved(template, **repeating)


@pytest.mark.parametrize("template", ["{{ x }}", ["{{ x }}"], "{{ y | default(1) }}", {"a": "{{ x | string }}"}])
def test_variables_may_not_refer_to_themselves(template):
    with pytest.raises(InputError, match="levels deep"):
        resolved(template, y="{{ x + 1 }}")
