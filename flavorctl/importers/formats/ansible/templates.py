"""Fill in the Jinja templates of an Ansible variables file, as far as the file itself allows.

Jinja2 evaluates each template in its sandbox. As in Ansible, a template inside a list or mapping is filled in only when
its value is needed, so one value that cannot be known does not spoil its neighbours. Such a value is Unreadable.

The sandbox bounds neither time nor memory. So each expression is wrapped in a filter that counts its work, and the few
operations that can make a huge value in one step are checked beforehand, in functions.py.
"""

import re
from collections.abc import Callable, ItemsView, Iterator, KeysView, Mapping, ValuesView
from dataclasses import dataclass
from functools import wraps
from typing import Any

import jinja2
from jinja2 import nodes

from flavorctl.catalog.document import MAX_DEPTH
from flavorctl.errors import InputError
from flavorctl.importers.formats.ansible.functions import Sandbox, UnknownValueError, check_size, combine
from flavorctl.importers.formats.documents import Unreadable, Verbatim

MAX_STEPS = 1_000_000
"""The limit for a whole file. A step is one expression, one member of a list or mapping, or a stretch of text."""

_LONGEST_TEMPLATE = 10_000
_CHARACTERS_PER_STEP = 100
_TEMPLATE_CHARACTERS_PER_STEP = 4  # compiling a template takes far longer than copying text
_STATEMENTS = (nodes.Output, nodes.If, nodes.For, nodes.Assign)

# The operands that are passed on, or looked up in, without reading the members that they hold.
_OPAQUE_OPERANDS = {
    nodes.Getattr: ("node",),
    nodes.Getitem: ("node",),
    nodes.Call: ("node",),
    nodes.Add: ("left", "right"),
    nodes.List: ("items",),
    nodes.Tuple: ("items",),
    nodes.Pair: ("value",),
    nodes.CondExpr: ("test", "expr1", "expr2"),
    nodes.If: ("test",),
    nodes.For: ("iter",),
    nodes.Assign: ("node",),
    nodes.Output: ("nodes",),
}
_OPAQUE_FILTERS_AND_TESTS = frozenset({"combine", "d", "default", "defined", "list", "ternary", "undefined"})


@dataclass(frozen=True, slots=True)
class _Template:
    """A value that has not been filled in yet."""

    text: str


class _Omit:
    """Ansible's `omit`, which takes its key or list entry away."""

    def __repr__(self) -> str:
        raise UnknownValueError


_OMIT = _Omit()


class Variables:
    def __init__(self, variables: Mapping[str, Any], file: str) -> None:
        self._references: dict[str, set[str]] = {}
        """The variables that each template names, by its text. Only templates that were filled in are here."""
        self._variables = {name: _with_templates(value) for name, value in variables.items()}
        self._file = file
        self._steps = 0
        self._filled: dict[_Template, Any] = {}
        self._outputs: list[list[Any]] = []
        """The output so far of each template that is being filled in. The innermost template comes last."""
        self._sandbox = Sandbox()
        filters = self._sandbox.filters | {"combine": lambda *terms, **options: combine(self._value, *terms, **options)}
        self._sandbox.filters = {name: self._counted(function) for name, function in filters.items()}
        self._filter_names = frozenset(filters)
        # A filter that takes the context is never run while the template is compiled.
        internal: dict[str, Callable[[Any], Any]] = {
            "as_value": self._value,
            "as_deep_value": self._deep_value,
            "as_new": self._count,
            "as_loop": self._count_loop,
            "as_output": self._record_output,
        }
        for name, method in internal.items():
            self._sandbox.filters[name] = jinja2.pass_context(lambda _, value, method=method: method(value))

    def resolve(self, name: str) -> Any:
        """Return a variable's value with every template in it filled in, or replaced by an Unreadable."""
        value = self._result(self._variables[name], 0)
        return None if value is _OMIT else value

    def used_by(self, name: str) -> frozenset[str]:
        """Return a variable that has been resolved, and all those that its templates have drawn on."""
        used, waiting = {name}, [self._variables[name]]
        while waiting:
            value = waiting.pop()
            if isinstance(value, _Template):
                new = self._references.get(value.text, set()) - used
                used |= new
                waiting += map(self._variables.get, new)
            elif isinstance(value, list | dict):
                waiting += value.values() if isinstance(value, dict) else value
        return frozenset(used)

    def _result(self, value: Any, depth: int) -> Any:
        self._check_depth(depth)
        try:
            value = self._value(value)
            if isinstance(value, list | tuple):
                return [each for child in value if (each := self._result(child, depth + 1)) is not _OMIT]
            if isinstance(value, dict):
                children = {key: self._result(child, depth + 1) for key, child in value.items()}
                return {key: child for key, child in children.items() if child is not _OMIT}
            return self._count(_scalar(value))
        except UnknownValueError as error:
            return Unreadable(error.reason)

    def _deep_value(self, value: Any, depth: int = 0) -> Any:
        """Fill in the value and all its members, for an operation that may read any of them."""
        self._check_depth(depth)
        value = self._value(value)
        if isinstance(value, list | tuple):
            return type(value)(self._deep_value(child, depth + 1) for child in value)
        if isinstance(value, dict):
            return {key: self._deep_value(child, depth + 1) for key, child in value.items()}
        return self._count(_scalar(value))

    def _value(self, value: Any) -> Any:
        """Fill in the value itself. The members of a list or mapping are left as they are."""
        self._spend(1)
        if isinstance(value, _Template):
            if value not in self._filled:
                self._filled[value] = self._fill(value.text)
            value = self._filled[value]
        if isinstance(value, Unreadable):
            raise UnknownValueError(value.reason)
        return value

    def _fill(self, text: str) -> Any:
        self._check_depth(len(self._outputs))
        self._outputs.append([])
        try:
            self._render(text)
            return _joined(self._outputs[-1], text)
        except InputError:
            raise
        except UnknownValueError as error:
            return Unreadable(error.reason)
        except Exception:  # a template can make Python raise anything, and the error's text may quote a password
            return Unreadable(UnknownValueError().reason)
        finally:
            self._outputs.pop()

    def _render(self, text: str) -> None:
        if len(text) > _LONGEST_TEMPLATE:
            raise UnknownValueError(f"is a template of more than {_LONGEST_TEMPLATE:,} characters")
        self._spend(len(text) // _TEMPLATE_CHARACTERS_PER_STEP)
        # Ansible doubles the backslashes in some string literals and not in others.
        if "\\" in text and any(kind == "string" and "\\" in token for _, kind, token in self._sandbox.lex(text)):
            raise UnknownValueError
        tree = self._sandbox.parse(text)
        for call in tree.find_all(nodes.Filter):
            if call.name not in self._filter_names:
                raise UnknownValueError(f"uses the filter {call.name}, which only Ansible can run")
        names = {node.name for node in tree.find_all(nodes.Name)} - self._sandbox.globals.keys()
        self._references[text] = names
        # `default` is no help for a variable that is missing, since another of Ansible's files may well define it.
        context = {
            n: self._variables.get(n, Unreadable(f"needs the variable {n}, which this file lacks")) for n in names
        }
        _wrap_operands(tree)
        self._sandbox.from_string(tree.set_environment(self._sandbox)).render(context | {"omit": _OMIT})  # type: ignore[arg-type]

    def _record_output(self, value: Any) -> str:
        self._outputs[-1].append(self._count(value) if isinstance(value, str) else value)
        return ""

    def _counted(self, function: Callable[..., Any]) -> Callable[..., Any]:
        @wraps(function)
        def counted(*arguments: Any, **keywords: Any) -> Any:
            return self._count(function(*arguments, **keywords))

        return counted

    def _count(self, value: Any) -> Any:
        """Count the work of making a value or of going through it."""
        if isinstance(value, Iterator | KeysView | ValuesView | ItemsView | range):
            value = list(value)
        check_size(value)
        if isinstance(value, str | list | tuple | dict):
            self._spend(len(value) // (_CHARACTERS_PER_STEP if isinstance(value, str) else 1))
        return value

    def _count_loop(self, items: Any) -> Any:
        """A loop with nothing in it takes time too."""
        self._spend(len(items))
        return items

    def _spend(self, steps: int) -> None:
        self._steps += steps
        if self._steps > MAX_STEPS:
            message = f"{self._file}: templates expand to more than {MAX_STEPS:,} values"
            raise InputError(message, "look for loops within loops, or for variables that repeat each other")

    def _check_depth(self, depth: int) -> None:
        if depth > MAX_DEPTH:
            message = f"{self._file}: variables refer to each other more than {MAX_DEPTH} levels deep"
            raise InputError(message, "look for one that refers to itself")


def _with_templates(value: Any) -> Any:
    if isinstance(value, list):
        return [_with_templates(child) for child in value]
    if isinstance(value, dict):  # Ansible fills in no templates in keys
        return {key: _with_templates(child) for key, child in value.items()}
    is_template = isinstance(value, str) and not isinstance(value, Verbatim) and re.search("{[{%#]", value)
    return _Template(value) if is_template else value


def _scalar(value: Any) -> Any:
    """Refuse a value that is not a scalar: it is a method, or stands for an item that a mapping lacks."""
    if value is not _OMIT and not isinstance(value, str | int | float | None):
        raise UnknownValueError
    return value


def _joined(output: list[Any], template: str) -> Any:
    """A template that outputs a single value has that value, whatever its type. Any other is text."""
    if len(output) == 1 and not isinstance(output[0], str):
        return output[0]
    if not all(isinstance(piece, str | int | float) for piece in output):
        raise UnknownValueError
    text = "".join(map(str, output))
    # Jinja drops a template's last line break, and Ansible puts it back.
    return text + "\n" if template.endswith("\n") and not text.endswith("\n") else text


def _wrap_operands(node: nodes.Node) -> None:
    """Pass each operand in the tree through the filters that fill it in and count its work."""
    if isinstance(node, nodes.Stmt) and not isinstance(node, _STATEMENTS):
        raise UnknownValueError
    for name, operand in node.iter_fields():
        if isinstance(operand, list):
            setattr(node, name, [_wrapped(each, node, name) for each in operand])
        elif isinstance(operand, nodes.Node) and name != "target":
            setattr(node, name, _wrapped(operand, node, name))


def _wrapped(operand: nodes.Node, parent: nodes.Node, field: str) -> nodes.Node:
    _wrap_operands(operand)
    if not isinstance(operand, nodes.Expr) or isinstance(operand, nodes.Slice):
        return operand
    is_slice = isinstance(operand, nodes.Getitem) and isinstance(operand.arg, nodes.Slice)
    is_new = is_slice or isinstance(operand, nodes.BinExpr | nodes.Concat | nodes.Call)
    is_opaque = field in _OPAQUE_OPERANDS.get(type(parent), ()) or (
        isinstance(parent, nodes.Filter | nodes.Test) and parent.name in _OPAQUE_FILTERS_AND_TESTS
    )
    filters = ["as_new"] if is_new else []
    filters.append("as_value" if is_opaque else "as_deep_value")
    if isinstance(parent, nodes.For) and field == "iter":
        filters.append("as_loop")
    if isinstance(parent, nodes.Output):
        filters.append("as_output")
    for name in filters:
        operand = nodes.Filter(operand, name, [], [], None, None, lineno=operand.lineno)
    return operand
