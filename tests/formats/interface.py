"""The public names, signatures and flags, as plain data."""

import argparse
import inspect

import gpattr
from gpattr._cli.arguments import build_parser


def _parameters(function):
    return [
        [p.name, p.kind.name, None if p.default is p.empty else repr(p.default)]
        for p in inspect.signature(function).parameters.values()
    ]


def _is_ours(member):
    return inspect.isfunction(member) and member.__module__.startswith("gpattr")


def _members(cls):
    special = ("__call__", "__getitem__", "__len__", "__add__", "__mul__", "__pow__")
    return {
        name: _parameters(member) if _is_ours(member) else None
        for name, member in inspect.getmembers(cls)
        if not name.startswith("_") or (name in special and _is_ours(member))
    }


def python_interface():
    """For each public name: its parameters, and for a class its members and public bases."""
    found = {}
    for module in gpattr, gpattr.kernels, gpattr.plot, gpattr.dask:
        for name in module.__all__:
            value, entry = getattr(module, name), {}
            if inspect.isclass(value):
                entry["bases"] = [
                    base.__name__
                    for base in value.__mro__[1:-1]
                    if base.__module__ == "builtins" or base.__name__ in module.__all__
                ]
            if inspect.isclass(value) and not issubclass(value, BaseException):
                entry |= {"parameters": _parameters(value), "members": _members(value)}
            elif inspect.isfunction(value):
                entry["parameters"] = _parameters(value)
            found[f"{module.__name__}.{name}"] = entry
    return found


def command_line():
    """For each command: its arguments in order, and each flag."""
    actions = build_parser()._actions
    commands = next(a for a in actions if isinstance(a, argparse._SubParsersAction)).choices
    return {
        command: {
            name: {
                "values": action.nargs,
                "required": action.required,
                "default": action.default,
                "choices": list(action.choices or ()),
            }
            for action in parser._actions
            for name in action.option_strings or [action.metavar]
        }
        for command, parser in commands.items()
    }
