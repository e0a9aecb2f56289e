"""Translates a helper's -X between a file's ordinary path and the place where the split has put it."""

from collections.abc import Iterable, Sequence

from .._split.applied import Applied


def by_place(stanzas: Iterable[Applied], excluded: Sequence[str]) -> list[str]:
    """Returns the files to exclude from the split trees, where -X names a file's ordinary path."""
    files = []
    for applied in stanzas:
        for path, file in applied.places():
            if _matches(f"{applied.root}/{path}", excluded) and not _matches(file, excluded):
                files.append(file)
    return files


def by_ordinary_path(stanzas: Iterable[Applied], excluded: Sequence[str]) -> list[str]:
    """Returns the paths to exclude from whole packages, where -X names a prefix or a generated package."""
    paths = []
    for applied in stanzas:
        of_split_trees = [text for text in excluded if "rocm-targets" in text or f"{applied.root}-" in text]
        paths += [path for path, file in applied.places() if _matches(file, of_split_trees)]
    return list(dict.fromkeys(paths))


def _matches(file: str, excluded: Sequence[str]) -> bool:
    return any(text in file for text in excluded)
