"""Installed packages, read through their ordinary paths as the machine's programs would find them."""

import glob
import os
import re
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable
from functools import cached_property
from typing import NamedTuple

from .._errors import InputError, suggestion
from .._formats.model import Effort
from .._gpu.file_names import naming
from .._layout import relations
from .._layout.family import Family, parent_among, parent_of
from .._layout.paths import ordinary_path, prefix_processor
from .._system import files, programs, root
from .file import unreadable
from .folder import read_file
from .package import FALLBACK_FIELD, FIELD, OVERRIDES_FOLDER, File, Package

_USABLE = ("installed", "triggers-pending", "triggers-awaited")
_COLUMNS = (
    "${db:Status-Status}",
    "${Package}",
    "${Architecture}",
    f"${{{FIELD}}}",
    f"${{{FALLBACK_FIELD}}}",
    "${Pre-Depends}, ${Depends}",
    "${Provides}",
    "${source:Package} (= ${source:Version})",
)


class InstalledPackage(NamedTuple):
    name: str
    architecture: str
    declared: str
    fallback_for: str
    depends: str
    provides: str
    source: str  # as Built-Using names it


class InstalledFamily(NamedTuple):
    """A package with those that were generated from it and its fallbacks, as far as they are installed."""

    name: str
    architecture: str
    members: list[str]
    declared: str  # the fields of all
    depends: set[str]


class View(NamedTuple):
    """What a family's ordinary paths lead to."""

    package: Package
    selected: str | None  # the processor or the fallback whose prefix is in use, if it is built per target
    per_target: set[str]  # the paths of the files that its own prefixes hold
    disconnected: list[str]  # those of the selected prefix that lead nowhere


class Database:
    """dpkg's, which is read once."""

    @cached_property
    def packages(self) -> list[InstalledPackage]:
        listing = programs.output(["dpkg-query", "-W", "-f=" + "\t".join(_COLUMNS) + "\n"])
        return [InstalledPackage(*line.split("\t")[1:]) for line in listing.splitlines() if line.startswith(_USABLE)]

    @cached_property
    def families(self) -> list[InstalledFamily]:
        parents = set(filter(None, (each.fallback_for or parent_of(each.name) for each in self.packages)))
        grouped = defaultdict(list)
        for package in self.packages:
            parent = package.fallback_for or parent_among(package.name, parents) or package.name
            grouped[parent, package.architecture].append(package)
        families = []
        for (name, architecture), members in grouped.items():
            declared = " ".join(member.declared for member in members).strip()
            needed = relations.packages_in(",".join(member.depends for member in members))
            families.append(InstalledFamily(name, architecture, [member.name for member in members], declared, needed))
        return families

    def named(self, name: str) -> list[InstalledFamily]:
        package, _, architecture = name.partition(":")
        found = [each for each in self.families if package in (each.name, *each.members)]
        found = [each for each in found if architecture in ("", each.architecture)]
        if not found:
            nearest = suggestion(package, [each.name for each in self.families])
            hint = nearest if nearest.startswith("Did") else "Install it, or leave out --installed to check a file."
            raise InputError(f"{name} is not an installed package. {hint}")
        return found

    def owner_of(self, file: str) -> InstalledFamily | None:
        path = root.inside(file)
        if path is None or not os.path.exists(root.outside("/var/lib/dpkg")):
            return None
        patterns = [re.sub(r"[][*?\\]", r"\\\g<0>", each) for each in (path, path.removeprefix("/usr"))]
        owners = re.findall(r"^([^\s,]+)[,:] ", programs.output(["dpkg-query", "-S", *patterns], may_fail=True), re.M)
        families = (each for each in self.families if owners and owners[0].partition(":")[0] in each.members)
        return next(families, None)

    def installable_parts(self, family: InstalledFamily) -> set[str]:
        """As far as P's relations or apt's lists tell."""
        names = set(family.depends)
        if os.path.exists("/usr/bin/apt-cache"):
            names.update(programs.output(["apt-cache", "pkgnames", f"{family.name}-gfx"], may_fail=True).split())
        return {name for name in names if parent_of(name) == family.name} - {Family(family.name).for_all}


def paths_of(packages: Iterable[str]) -> list[str]:
    """Returns what dpkg lists for packages that are named as in libfoo1:amd64."""
    lines = programs.output(["dpkg-query", "-L", *packages]).split("\n")
    return sorted({line[1:] for line in lines if line.startswith("/")})


def listed_paths(family: InstalledFamily) -> list[str]:
    return paths_of(f"{member}:{family.architecture}" for member in family.members)


def selected_target(master_link: str) -> str | None:
    """Returns the processor or the fallback to whose prefix a group's link leads."""
    return prefix_processor(root.resolve(master_link)[1:] + "/")


def installed_prefixes(family: InstalledFamily) -> set[str]:
    return set(filter(None, map(prefix_processor, listed_paths(family))))


def read_view(family: InstalledFamily, effort: Effort, is_wanted: Callable[[str], bool] = bool) -> View:
    listed = listed_paths(family)
    package = Package(family.name)
    package.fields = {"package": family.name, "depends": ", ".join(sorted(family.depends))}
    selectors = [f"/{path}/{family.name}" for path in listed if path.endswith("/rocm-selected")]
    selected = selected_target(selectors[0]) if selectors else None
    view = View(package, selected, set(), [])
    seen = set()
    own_paths = set(listed)
    # A file comes before the links to it.
    for path in sorted(filter(is_wanted, listed), key=lambda path: os.path.islink(root.outside(f"/{path}"))):
        if files.is_folder(root.outside(f"/{path}")):
            continue
        processor = prefix_processor(path)
        ordinary = _ordinary(path, own_paths) if processor else path
        real = root.resolve(f"/{ordinary}")
        is_link = os.path.islink(root.outside(f"/{path}"))
        leads_to = prefix_processor(real[1:])
        if not os.path.exists(root.outside(real)):
            has_file = not is_link or os.path.exists(root.real_file(f"/{path}"))
            if processor and processor == (selected or processor) and has_file and not ordinary.startswith("etc/"):
                view.disconnected.append(ordinary)
            elif not processor and not is_link and _may_be_code(path):
                package.add(unreadable(path, "dpkg lists it, but it is not there; reinstall the package"))
            continue
        is_for_linking_by_name = not processor and path.endswith(f".{leads_to}.a")
        if (is_link and not leads_to) or is_for_linking_by_name or not os.path.isfile(root.outside(real)):
            continue
        if processor and not is_link:
            view.per_target.add(ordinary)
        if (real, naming(ordinary)) not in seen:
            seen.add((real, naming(ordinary)))
            package.real_files[ordinary] = root.outside(real)
            package.add(_read(root.outside(real), ordinary, effort))
    overrides = [file for path, file in package.real_files.items() if os.path.dirname(path) == OVERRIDES_FOLDER]
    package.overrides = "\n".join(map(files.read, overrides))
    return view


def is_chosen_by_hand(family: InstalledFamily) -> bool:
    """Read from the file, since update-alternatives must not run beside dpkg."""
    groups = glob.glob(glob.escape(root.outside(f"/var/lib/dpkg/alternatives/{family.name}")) + "-*-linux-*")
    heads = [files.read(group).split("\n")[:2] for group in groups]
    return any(mode == "manual" and link.endswith(f"/{family.name}") for mode, link in heads)


def _may_be_code(path: str) -> bool:
    return not path.startswith(("usr/share/doc/", "etc/")) and bool(naming(path) or ".so" in path)


def _ordinary(path: str, own_paths: Collection[str]) -> str:
    """Returns the path that leads to a file of a prefix, which has one place for /usr/X and /X."""
    in_usr = ordinary_path(path)
    places = (in_usr, in_usr.removeprefix("usr/"))
    connected = [place for place in places if os.path.lexists(root.outside(f"/{place}"))]
    # A package has the folder of each of its links.
    with_folder = [place for place in places if os.path.dirname(place) in own_paths]
    return next((place for place in with_folder if place in connected), [*connected, *with_folder, in_usr][0])


def _read(file: str, path: str, effort: Effort) -> File:
    try:
        return read_file(file, path, effort)
    except InputError as failure:
        # Only root may read some configuration files.
        return File(path, 0) if path.startswith("etc/") else unreadable(path, str(failure))
