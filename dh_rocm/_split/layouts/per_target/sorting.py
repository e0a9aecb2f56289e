"""Which of a package's files the split handles, and which of those count as per-target."""

import os
import re
from collections.abc import Callable, Collection, Mapping, Sequence

from ...._errors import Error
from ...._formats.any_file import LOOSE_FORMS
from ...._formats.model import Effort
from ...._gpu.file_names import naming
from ...._inventory.folder import read_file
from ...._layout.paths import link_target, parents, prefix_processor
from ...._system import files
from ...listing import Entry, Listing

_DESCRIBE_THE_PACKAGE = ("usr/share/doc", "usr/share/bug", "usr/share/lintian/overrides")
# Debian Policy wants these in the package that they are about.
_NEVER_MOVED = re.compile(r"usr/share/doc/[^/]+/(copyright|changelog|NEWS\.Debian)")
OF_SYSTEMD_OR_UDEV = re.compile(
    r"(etc|etc/xdg|lib|usr/lib|usr/share)/"
    r"(systemd|udev|(binfmt|environment|kernel/install|modules-load|repart|sysctl|sysusers|(user-)?tmpfiles)\.d)/"
)


def sort_out(
    package: str,
    root: str,
    found: Listing,
    processors: Sequence[str],
    stays: Callable[[str], bool],
    has_twin: Callable[[str], bool],
) -> Listing:
    """Returns the files that the split handles.

    What `stays` is left out. So are the files that describe the package itself, unless a link needs them, or a package
    that is installed beside it `has_twin` at that path.
    """
    if kept_out := [path for path in found.per_target if stays(path)]:
        raise Error(
            f"{root}/{kept_out[0]} differs between targets, so -X cannot keep it out of the split. Narrow the -X."
        )
    own_folders = tuple(f"{folder}/{package}/" for folder in _DESCRIBE_THE_PACKAGE)
    listing = Listing({}, dict(found.per_target), {})
    describing: dict[str, Entry] = {}
    for path, entry in found.shared.items():
        if stays(path) or path.startswith("DEBIAN/"):
            continue
        if not f"{path}/".startswith(own_folders):
            listing.shared[path] = entry
        elif not _NEVER_MOVED.match(path):
            kind = listing.shared if has_twin(path) else describing
            kind[path] = entry
    _adopt_link_targets(listing, describing)
    _share_equal_named_files(listing, root)
    _promote_links(listing, len(processors))
    refuse_systemds_files(package, listing)
    # A folder that is there for the sake of a file that stays must not count as an empty one.
    staying = found.shared.keys() - listing.shared.keys() - listing.per_target.keys()
    not_empty = {"DEBIAN", "usr/share/doc", f"usr/share/doc/{package}"}.union(*map(parents, staying))
    for path, folder in found.folders.items():
        if not prefix_processor(f"{path}/"):
            listing.folders[path] = folder._replace(processors=[]) if path in not_empty else folder
    return listing


def refuse_systemds_files(package: str, listing: Listing) -> None:
    """Raises an error for a per-target unit or rule: systemd and udev give a link another meaning than a file."""
    if paths := sorted(filter(OF_SYSTEMD_OR_UDEV.match, listing.per_target)):
        raise Error(
            f"{package} has a file of systemd or udev that differs between targets: /{', /'.join(paths)}. Debian "
            "Policy 3.9 forbids alternatives for those. Patch upstream to install one file for all targets, or remove "
            "it in execute_after_dh_auto_install and ship your own. That may name a per-target program or file by its "
            "ordinary path."
        )


def why_per_target(copies: Mapping[str, Entry], processors: Collection[str]) -> str:
    """Returns the reason for which a file with these copies, by processor, is not shared."""
    links = {copy.link for copy in copies.values()}
    if len(copies) < len(processors):
        return f"it is installed only for {' '.join(copies)}"
    if len(links) > 1:
        return "it is not the same link for every target"
    if links != {None}:
        return "it is a link to a per-target file"
    if len({copy.attributes for copy in copies.values()}) > 1:
        return "its mode or owner differs between targets"
    return "its content differs between targets" if len(processors) > 1 else "it has device code"


def link_targets(listing: Listing) -> set[str]:
    entries = list(listing.shared.items())
    for path, copies in listing.per_target.items():
        entries += [(path, copy) for copy in copies.values()]
    return {link_target(path, entry.link) for path, entry in entries if entry.link is not None}


def _adopt_link_targets(listing: Listing, describing: dict[str, Entry]) -> None:
    """Adds to the listing the documents that its links lead to.

    A part can be installed without P, so what its links lead to must not stay there.
    """
    while describing:
        targets = link_targets(listing)
        on_the_way = targets.union(*map(parents, targets))
        needed = [path for path in describing if path in on_the_way or not targets.isdisjoint(parents(path))]
        if not needed:
            return
        listing.shared.update({path: describing.pop(path) for path in needed})


def _share_equal_named_files(listing: Listing, root: str) -> None:
    """Shares a file that names a GPU, if several targets have it alike.

    One gfx9.hsaco for gfx908 and gfx90a is no harm to gfx1030, and must be there whichever target is selected.
    """
    for path, copies in list(listing.per_target.items()):
        first, *others = copies.values()
        if others and naming(path) and all(files.are_identical(first.file, other.file) for other in others):
            del listing.per_target[path]
            listing.shared[path] = Entry.of(f"{root}/{path}")


def _promote_links(listing: Listing, target_count: int) -> None:
    """Makes some shared links per-target.

    A link goes with a file that only some targets have. So does a soname link, or ldconfig might delete it.
    """
    targets = {path: link_target(path, entry.link) for path, entry in listing.shared.items() if entry.link is not None}

    def follows_its_target(path: str) -> bool:
        copies = listing.per_target.get(targets[path], {})
        return bool(copies) and (len(copies) < target_count or ".so." in os.path.basename(path))

    while ready := list(filter(follows_its_target, targets)):
        for path in ready:
            processors = listing.per_target[targets.pop(path)]
            listing.per_target[path] = dict.fromkeys(processors, listing.shared.pop(path))


def paths_that_cannot_clash(
    listing: Listing, processors: list[str], upstream_names: Mapping[str, str], always_wanted: Collection[str]
) -> set[str]:
    """Returns the per-target paths that are there whichever target is selected.

    One target alone has each, and a program must be the one to choose: the path names the GPU, the file is a kernel,
    every target has such a file in that folder, or it is `always_wanted`. Any other, such as a lone header, would be
    taken for the selected target's.
    """
    lone = {path: next(iter(copies)) for path, copies in listing.per_target.items() if len(copies) == 1}
    with_lone_files: dict[str, set[str]] = {}
    for path, processor in lone.items():
        with_lone_files.setdefault(os.path.dirname(path), set()).add(processor)

    def is_chosen_by_name(path: str, processor: str) -> bool:
        if path in always_wanted or naming(path) or upstream_names.get(processor, processor).lower() in path.lower():
            return True
        has_siblings = with_lone_files[os.path.dirname(path)].issuperset(processors)
        return len(processors) > 1 and (has_siblings or _is_kernel(listing.per_target[path][processor]))

    def shares_its_soname(path: str, processor: str) -> bool:
        """Returns whether ldconfig would choose between this library and another target's, by their names."""
        copies = listing.per_target
        target = copies[path][processor]
        if target.link is not None:
            target = copies.get(link_target(path, target.link), {}).get(processor, target)
        linked = target.linking() if ".so" in os.path.basename(path) else None
        soname_path = os.path.join(os.path.dirname(path), linked.soname) if linked and linked.soname else path
        return soname_path not in lone

    return {path for path, gfx in lone.items() if is_chosen_by_name(path, gfx) and not shares_its_soname(path, gfx)}


def _is_kernel(entry: Entry) -> bool:
    if entry.link is not None or not os.path.isfile(entry.file):
        return False
    contents = read_file(entry.file, entry.file, Effort()).contents
    return bool(contents and contents.form in LOOSE_FORMS and contents.units)
