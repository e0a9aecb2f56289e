"""What the steps of one build tell each other. dh_clean removes all of it, and dh_prep the packaging part."""

import json
import os
import time
from typing import Any, TypeVar, get_args, get_origin

from .._errors import Error
from . import files

ROOT = "debian/.debhelper/rocm"
PACKAGING = f"{ROOT}/packaging"
STARTED = f"{ROOT}/plan.json"  # the first build step writes it
ARGUMENTS_PASSED = f"{ROOT}/arguments-passed"  # once a build system has been given X-ROCm-Configure
START_AGAIN = "Run 'debian/rules clean', and build again."

_Value = TypeVar("_Value")


def load(path: str, kind: type[_Value]) -> _Value | None:
    """Returns what was saved, as a `kind` such as Notes or dict[str, Joined]. None if there is no such file."""
    text = files.read(path)
    try:
        value: _Value | None = _from_json(json.loads(text or "null"), kind)
    except (ValueError, TypeError, LookupError):
        raise Error(f"{path} is corrupt. {START_AGAIN}") from None
    return value


def save(path: str, value: object) -> None:
    files.make_parent(path)
    files.replace_atomically(path, json.dumps(_as_json(value)).encode())


def _as_json(value: Any) -> Any:
    """Returns the value with each NamedTuple as a dict, so that the file names every field."""
    if hasattr(value, "_asdict"):
        value = value._asdict()
    if isinstance(value, dict):
        return {key: _as_json(each) for key, each in value.items()}
    if isinstance(value, list | tuple):
        return [_as_json(each) for each in value]
    return value


def _from_json(value: Any, kind: Any) -> Any:
    if not isinstance(value, dict | list):
        return value
    if type(None) in get_args(kind):  # such as "Listing | None"
        return _from_json(value, get_args(kind)[0])
    if hasattr(kind, "_fields"):
        return kind(**{name: _from_json(value[name], kind.__annotations__[name]) for name in kind._fields})
    if isinstance(value, dict):
        return {key: _from_json(each, get_args(kind)[1]) for key, each in value.items()}
    items = [_from_json(each, get_args(kind)[0]) for each in value]
    return tuple(items) if get_origin(kind) is tuple else items


def flavour_tree(flavour: str) -> str:
    return f"{PACKAGING}/flavours/{flavour}"


def when_build_began() -> int:
    """Returns the time in nanoseconds."""
    return os.stat(STARTED).st_mtime_ns if os.path.exists(STARTED) else time.time_ns()
