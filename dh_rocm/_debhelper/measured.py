"""The fields that a build's check has measured, kept for dh_gencontrol."""

from .._system import state

_STORED = f"{state.PACKAGING}/measured.json"

Fields = dict[str, dict[str, str]]  # by package, and then by field


def load() -> Fields:
    return state.load(_STORED, Fields) or {}


def add(fields: Fields) -> None:
    state.save(_STORED, load() | fields)
