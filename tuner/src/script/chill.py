"""CHiLL's commands. Each is sent to the `tune` process that started this one."""

from __future__ import annotations

import builtins
import code
import contextlib
import json
import os
import socket
import sys
import traceback
from collections.abc import Callable
from typing import Any, TextIO

__all__ = ["ChillError", "IslObject", "execfile", "exit"]

_PROMPT = "<console>"
_script = _PROMPT
_channel: TextIO


class ChillError(Exception):
    """A command was refused, and has changed nothing."""

    def __init__(self, message: str, number: int) -> None:
        super().__init__(message)
        self.number = number


class IslObject:
    """A set or a map. Its methods are isl's operations, and its text is isl's notation."""

    def __init__(self, text: str) -> None:
        self.text = text

    def __repr__(self) -> str:
        return self.text

    def __eq__(self, other: object) -> bool:
        return isinstance(other, IslObject) and bool(_call("isl_operation", "is_equal", self, other))


_OPERATORS = {"or": "union", "and": "intersect", "sub": "subtract", "le": "is_subset", "lt": "is_strict_subset"}


def _encode(value: object) -> object:
    if isinstance(value, IslObject):
        return {"isl": value.text}
    if isinstance(value, (set, frozenset, range)):
        return list(value)
    if hasattr(value, "tolist"):
        return value.tolist()
    raise TypeError(f"a command cannot take a {type(value).__name__}")


def _decode(table: dict[str, Any]) -> object:
    return IslObject(table["isl"]) if list(table) == ["isl"] else table


def _send(message: object) -> None:
    _channel.write(json.dumps(message, default=_encode, allow_nan=False) + "\n")
    _channel.flush()


def _line(frames: traceback.StackSummary) -> int:
    """The line of the script that is running, which may be in a function that it has imported."""
    return next((frame.lineno or 1 for frame in reversed(frames) if frame.filename == _script), 1)


def _call(name: str, /, *listed: object, **named: object) -> Any:
    line = _line(traceback.extract_stack())
    _send({"call": {"name": name, "arguments": {"listed": listed, "named": named}, "line": line}})
    reply = json.loads(_channel.readline(), object_hook=_decode)
    if "error" in reply:
        raise ChillError(reply["error"], reply["number"])
    sys.stdout.write(reply["text"])
    return tuple(reply["value"]) if isinstance(reply["value"], list) and name != "parameter" else reply["value"]


def _command(*head: str) -> Callable[..., Any]:
    return lambda *listed, **named: _call(*head, *listed, **named)


def _unroll_to_depth(depth: int) -> None:
    """CUDA-CHiLL's Python helper ignores a positive limit."""
    _call("unroll_to_depth", 1000 if depth > 0 else 0)


def _setup_for_segreduce(*listed: object, **named: object) -> int | None:
    """Returns the statement of the second phase. A list as the last argument receives the first peeled statement."""
    second, first = _call("setup_for_segreduce", *listed, **named) or (None, None)
    out = named.get("out", listed[-1] if listed else None)
    if isinstance(out, list):
        out[:] = [first]
    return second


def _run_file(path: str, names: dict[str, Any]) -> None:
    with open(path, "rb") as file:
        exec(compile(file.read(), path, "exec"), names)  # noqa: S102 (running the script is the job)


def execfile(path: str, names: dict[str, Any] | None = None) -> None:
    """Python 2's. The helpers of `cudaize.py` are built in."""
    names = sys._getframe(1).f_globals if names is None else names
    if os.path.basename(path) == "cudaize.py":
        names.update({name: globals()[name] for name in __all__}, chill=sys.modules[__name__])
    else:
        _run_file(path if os.path.exists(path) else os.path.join(os.path.dirname(_script), path), names)


def exit(status: object = None) -> None:
    raise SystemExit(status)


class _Prompt(code.InteractiveConsole):
    def showtraceback(self) -> None:
        error = sys.exc_info()[1]
        if isinstance(error, ChillError):
            self.write(f"{error}\n")
        else:
            super().showtraceback()


def _connect(descriptor: int) -> None:
    global _channel
    os.set_inheritable(descriptor, False)
    _channel = socket.socket(fileno=descriptor).makefile("rw", encoding="utf-8")
    offered = json.loads(_channel.readline())
    names = {name: _command(name) for name in offered["commands"]} | offered["constants"]
    globals().update(names, unroll_to_depth=_unroll_to_depth, setup_for_segreduce=_setup_for_segreduce)
    __all__.extend(names)
    for name in offered["operations"]:
        setattr(IslObject, name, _command("isl_operation", name))
    for symbol, name in _OPERATORS.items():
        setattr(IslObject, f"__{symbol}__", _command("isl_operation", name))
    vars(builtins)["execfile"] = execfile
    sys.modules["cudaize"] = sys.modules[__name__]


def _ending(error: BaseException) -> object:
    if isinstance(error, ChillError):
        return {"refused": error.number}
    if isinstance(error, SystemExit) and not error.code:
        return "done"
    line, text = _line(traceback.extract_tb(error.__traceback__)), str(error)
    if isinstance(error, SyntaxError) and error.filename == _script:
        line, text = error.lineno or 1, error.msg
    return {"failed": {"message": f"{type(error).__name__}: {text}", "line": line}}


def _main(descriptor: int, arguments: list[str]) -> None:
    global _script
    _connect(descriptor)
    names = {name: globals()[name] for name in __all__} | {"__name__": "__main__"}
    ending: object = "done"
    try:
        if arguments:
            _script, sys.argv = arguments[0], arguments
            sys.path[0] = os.path.dirname(os.path.abspath(_script))
            _run_file(_script, names | {"__file__": _script})
        else:
            with contextlib.suppress(ImportError):
                __import__("readline")
            _Prompt(names, _PROMPT).interact("CHiLL's commands, in Python. exit() writes the result.", "")
    except BaseException as error:  # noqa: BLE001 (`tune` reports it, with its line)
        ending = _ending(error)
    sys.stdout.flush()
    _send(ending)
