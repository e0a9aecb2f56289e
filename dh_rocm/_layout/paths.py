"""A target's prefix, and links into and out of it. Paths are relative to the root, as they are in a package."""

import os
import re

DECLARATIONS = "rocm-links"  # a folder beside the prefixes
_PREFIX = re.compile(r"usr/lib/[^/]+/rocm-targets/(?P<processor>[^/]+)/")


def prefixes_folder(multiarch: str) -> str:
    """Returns the absolute path of the folder that has the prefixes."""
    return f"/usr/lib/{multiarch}/rocm-targets"


def prefix_of(multiarch: str, processor: str) -> str:
    return f"{prefixes_folder(multiarch)}/{processor}".removeprefix("/")


def in_prefix(path: str, prefix: str) -> str:
    return prefix if path == "usr" else f"{prefix}/{path.removeprefix('usr/')}"


def conffile_of(path: str, processor: str) -> str | None:
    """Returns where a per-target file under /etc is kept, since dpkg protects an administrator's edits only there."""
    return f"etc/rocm-targets/{processor}/{path.removeprefix('etc/')}" if path.startswith("etc/") else None


def ordinary_path(path: str) -> str:
    """Returns where a file of a prefix appears through the alternatives."""
    match = _PREFIX.match(path)
    return f"usr/{path[match.end() :]}" if match else path


def prefix_processor(path: str) -> str | None:
    """Returns the processor, or the fallback's flavour, in whose prefix a path is."""
    match = _PREFIX.match(path)
    return match["processor"] if match else None


def is_fallback(prefix_name: str) -> bool:
    """Returns whether a prefix is named for a flavour, such as cpu, and not for a processor."""
    return not prefix_name.startswith("gfx")


def parents(path: str) -> list[str]:
    """Returns the folders above a path, outermost first."""
    return [path[:index] for index, character in enumerate(path) if character == "/" and index]


def link_target(path: str, text: str) -> str:
    """Returns the path that a link at `path` leads to."""
    return os.path.normpath(os.path.join("/", os.path.dirname(path), text)).lstrip("/")


def link_text(path: str, target: str) -> str:
    """Returns the text of a link at `path`.

    Debian Policy wants it relative within a top-level folder, and else absolute.
    """
    if path.partition("/")[0] != target.partition("/")[0]:
        return f"/{target}"
    return os.path.relpath(f"/{target}", f"/{os.path.dirname(path)}")
