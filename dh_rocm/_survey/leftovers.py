"""Binary packages that their source no longer builds, such as libfoo1 beside libfoo2."""

import re
from collections.abc import Iterable, Mapping

FIELDS = ("package", "source", "version", "architecture")


def leftovers(packages: Iterable[Mapping[str, str]]) -> set[tuple[str, str]]:
    """Returns the name and version of each package that is older than a compiled one of its source.

    An Architecture: all package sets no mark, since it reaches the archive before the others are built.
    """
    from debian.debian_support import version_compare

    listed = [(fields, *_source_of(fields)) for fields in packages if fields.get("version")]
    compiled = {(source, version) for fields, source, version in listed if fields.get("architecture") != "all"}
    found = set()
    for fields, source, version in listed:
        others = [other for name, other in compiled if name == source and other != version]
        if any(version_compare(other, version) > 0 for other in others):
            found.add((fields["package"], fields["version"]))
    return found


def _source_of(fields: Mapping[str, str]) -> tuple[str, str]:
    """Returns the source's name and version. After a binNMU, the field is as in "foo (1.0-1)"."""
    name, *version = re.findall(r"[^\s()]+", fields.get("source", "")) or [fields["package"]]
    return name, "".join(version) or fields["version"]
