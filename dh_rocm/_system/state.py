"""What the steps of one build tell each other. dh_clean removes all of it, and dh_prep the packaging part."""

import json
from typing import Any

from .._errors import Error
from . import files

ROOT = "debian/.debhelper/rocm"
PACKAGING = f"{ROOT}/packaging"
START_AGAIN = "Run 'debian/rules clean', and build again."
_RECORD = f"{PACKAGING}/record.json"


def load(path: str) -> Any:
    """None if there is no such file."""
    text = files.read(path)
    try:
        return json.loads(text) if text else None
    except ValueError:
        raise Error(f"{path} is corrupt. {START_AGAIN}") from None


def save(path: str, value: object) -> None:
    files.make_parent(path)
    files.replace_atomically(path, json.dumps(value).encode())


def flavour_tree(flavour: str) -> str:
    return f"{PACKAGING}/flavours/{flavour}"


class Record:
    """What the split and the check found out, for the steps after them."""

    def __init__(self) -> None:
        stored = load(_RECORD) or {}
        self.is_split: dict[str, bool] = stored.get("is_split", {})  # False while the split is under way
        self.unbuilt: list[str] = stored.get("unbuilt", [])
        # By stanza P: the package that holds each processor's prefix, and the one with the shared files.
        self.holders: dict[str, dict[str, str]] = stored.get("holders", {})
        self.shared_holder: dict[str, str] = stored.get("shared_holder", {})
        # By package: each path that its alternatives provide, with their group.
        self.links: dict[str, list[list[str]]] = stored.get("links", {})
        # By file: a run path that is still to be added.
        self.run_paths: dict[str, str] = stored.get("run_paths", {})
        # By package: fields to set ("" removes one), and relations to add.
        self.fields: dict[str, dict[str, str]] = stored.get("fields", {})
        self.relations: dict[str, dict[str, list[str]]] = stored.get("relations", {})

    def require_whole(self) -> None:
        if not all(self.is_split.values()):
            raise Error("dh_rocm_split did not finish. Run 'debian/rules binary' again.")

    def save(self) -> None:
        save(_RECORD, vars(self))
