"""The tags, and one finding. docs/tags.md is generated from this table."""

import os
from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from .._errors import size_text
from .._gpu.file_names import naming
from .._gpu.targets import Target, parse_id, spelled

ERROR, WARNING, INFO = SEVERITIES = ("error", "warning", "info")
GPUS = "{gpus}"  # in a cause, it stands for the finding's targets, which may yet be narrowed or joined
_MOST_FILES_LISTED = 10


class Tag(NamedTuple):
    severity: str
    meaning: str
    remedy: str


TAGS = {
    "missing-target": Tag(
        ERROR,
        "Some translation unit has no code for an expected target, or has kernels for other targets only.",
        "Pass upstream's GPU option in X-ROCm-Configure and look for --offload-arch in the build log, "
        "or drop the target from the list.",
    ),
    "wrong-target-selected": Tag(
        ERROR,
        "An installed package's ordinary paths lead to code that the asked GPU cannot run.",
        "Install that GPU's package, or select it with rocm-select.",
    ),
    "no-device-code": Tag(
        ERROR,
        "Targets are declared, but there is no device code and no use of a ROCm library.",
        "Turn upstream's HIP backend on, in X-ROCm-Configure, or stop declaring targets.",
    ),
    "unreadable-device-code": Tag(
        ERROR,
        "A file is truncated, corrupt, past a limit, or in a format version that is not known. Or a kernel file is "
        "empty, zeros, text, a placeholder or a dangling link.",
        "Build it again, or correct its permissions if it cannot be opened. If the format is new, update dh-rocm; if "
        "it is damaged test data, override this tag.",
    ),
    "mislabelled-code-object": Tag(
        ERROR,
        "An entry ID or the file's name says one processor, and the code object another.",
        "Make the step that bundles or names the file use the target that it was compiled for.",
    ),
    "unlinked-device-code": Tag(
        ERROR,
        "A linked file has host stubs whose device code was never linked in.",
        "Link with hipcc, or clang with -fgpu-rdc --hip-link.",
    ),
    "missing-kernel-store": Tag(
        ERROR,
        "A library that loads its kernels from a folder, such as rocBLAS, has none there for an expected GPU, or has a "
        "placeholder. It is a warning where the library is of use without them.",
        "Install the library's files for this GPU where it looks, or get a build that has them.",
    ),
    "missing-tensile-index": Tag(
        ERROR,
        "A Tensile folder has indexes, and has code for this GPU but no index under the GPU's own name.",
        "Have Tensile write the index for this target: the library cannot find the code without it.",
    ),
    "missing-tensile-file": Tag(
        ERROR,
        "A lazy index names a file that is not shipped, or a Tensile folder has data and no code.",
        "Install all that Tensile wrote for this target, and look in the build log for a kernel that failed.",
    ),
    "identical-builds": Tag(
        ERROR,
        "Several per-target builds differ in no file, and no device code shows that each target is served.",
        "Pass upstream's GPU option in X-ROCm-Configure, with {gfx} or {name}. If it has none, build once.",
    ),
    "unloadable-device-code": Tag(
        ERROR,
        "The HIP runtime that a file would use refuses its code, crashes or hangs on it, or loads it without its "
        "kernels. Or a code object is not linked, not for the HSA ABI, not whole, or uses an undefined symbol.",
        "Build it with the compiler that goes with that runtime, and with its default options for the code's format.",
    ),
    "file-conflict": Tag(
        ERROR,
        "During a build: two packages of the source ship one path, and neither conflicts with the other.",
        "Add Conflicts to one of the stanzas, or ship the path in one package only.",
    ),
    "rocm-in-fallback": Tag(
        ERROR,
        "A fallback has code for AMD GPUs, or needs ROCm, although it is for the machines that cannot use those.",
        "Turn upstream's HIP backend off in the flavour's X-ROCm-Configure, and use each library's own fallback.",
    ),
    "missing-kernels": Tag(
        WARNING,
        "One target lacks some kernels that the host code registers or the other targets have, or one of their files.",
        "Look for upstream's conditions on the processor. If that target needs none of these, override this tag.",
    ),
    "runtime-lacks-gpu": Tag(
        WARNING,
        "The HIP runtime that a file would use does not know an expected GPU, so programs will not find that GPU.",
        "Drop the target, or use a newer runtime.",
    ),
    "two-runtimes": Tag(
        WARNING,
        "A program would load two copies of the HIP runtime, as when a bundled library brings its own, and crash.",
        "Have all its libraries use one runtime: build them against the same one, or leave the bundled copy out.",
    ),
    "unsafe-compression": Tag(
        WARNING,
        "The installed runtime loads a compressed bundle, but takes other code for it once comgr has cached another.",
        "Build it without --offload-compress, or have comgr mended. Users can set AMD_COMGR_CACHE=0.",
    ),
    "executable-stack": Tag(
        WARNING,
        "A linked file with device code asks for an executable stack.",
        "Link with -Wl,-z,noexecstack. An -fgpu-rdc link by an older clang needs that.",
    ),
    "unexpected-target": Tag(
        WARNING,
        "There is code for a target that was not asked for.",
        "Add the target to the list, or stop upstream from adding it.",
    ),
    "half-covered-target": Tag(
        WARNING,
        "Under a plain name there is only xnack- code, only one sramecc setting, or only relocatable halves.",
        "Build for the plain name or for both settings, or declare the target with its feature.",
    ),
    "dependency-lacks-target": Tag(
        WARNING,
        "During a build: a ROCm library that the package links to does not declare one of its targets.",
        "Drop the target, or have that library built for it.",
    ),
    "undeclared-device-code": Tag(
        WARNING,
        "A .deb has device code and no X-ROCm-GPU-Architecture field.",
        "Build-depend on dh-sequence-rocm, which measures the field.",
    ),
    "device-debug-info": Tag(
        WARNING,
        "Device DWARF is shipped, which dh_strip cannot reach.",
        "Compile with -Xarch_device -g0 after -g. The host's debug information stays.",
    ),
    "near-link-limit": Tag(
        WARNING,
        "A file's device code nears the 2.15 GB that relocations can span.",
        "Leave out device debug information, drop targets, or set X-ROCm-Build: per-target.",
    ),
    "not-loaded": Tag(
        INFO,
        "The real HIP runtime was not asked, so the tables alone judged the code. With --load it is a warning.",
        "",
    ),
    "host-only": Tag(INFO, "There is no device code, but ROCm libraries, hiprtc or OpenCL are used.", ""),
    "foreign-device-code": Tag(
        INFO, "There is offload code for another vendor.", "If AMD GPUs were meant, build with HIP_PLATFORM=amd."
    ),
    "unread-archive": Tag(
        INFO,
        "The input holds an archive, such as a tarball, whose members were not read.",
        "If it may hold device code, check it by itself, or unpack it.",
    ),
    "kpack-device-code": Tag(INFO, "The file's device code is in a kpack archive.", ""),
    "parts-not-checked": Tag(
        INFO,
        "The device code is in per-GPU packages that were not given, or elsewhere outside the input.",
        "Check the .changes file, or name those packages too.",
    ),
}


class Finding(NamedTuple):
    tag: str
    package: str
    path: str | None = None
    targets: tuple[str, ...] = ()
    cause: str = ""
    size: int | None = None
    paths: tuple[str, ...] = ()  # the files, where many were folded into their folder
    suspicion: str = ""  # what may have gone wrong in the build, which only a packager can use
    own_remedy: str = ""
    own_severity: str = ""

    @property
    def remedy(self) -> str:
        return self.own_remedy or TAGS[self.tag].remedy

    @property
    def statement(self) -> str:
        """What is so, in sentences that can be read without the tag and the targets."""
        return self.cause.replace(GPUS, " ".join(self.targets) or "any GPU")

    @property
    def explanation(self) -> str:
        return f"{self.statement} {self.suspicion}".strip()

    @property
    def severity(self) -> str:
        return self.own_severity or TAGS[self.tag].severity


def finding(
    tag: str, package: str, path: str | None, cause: str, targets: Iterable[Target] = (), size: int | None = None
) -> Finding:
    return Finding(tag, package, path, tuple(spelled(targets)), cause, size)


def folded(findings: Iterable[Finding]) -> list[Finding]:
    """Worst first. Many files of one folder with one fault become one finding."""
    groups: dict[tuple[object, ...], list[Finding]] = defaultdict(list)
    for item in _other_gpus_joined(dict.fromkeys(findings)):
        groups[item.tag, item.package, item.targets, os.path.dirname(item.path or "")].append(item)
    result = []
    for group in groups.values():
        first = group[0]
        if len(group) <= _MOST_FILES_LISTED:
            result += group
            continue
        size = None if first.size is None else sum(item.size or 0 for item in group)
        total = "" if size is None else f", {size_text(size)} in all,"
        paths = tuple(item.path or "" for item in group)
        cause = f"This folder has {len(group)} files{total} like {os.path.basename(paths[0])}. {first.cause}"
        result.append(first._replace(path=os.path.dirname(paths[0]) or ".", cause=cause, size=size, paths=paths))
    order = list(TAGS)
    return sorted(result, key=lambda item: (order.index(item.tag), item.package, item.path or ""))


def _other_gpus_joined(findings: Iterable[Finding]) -> Iterator[Finding]:
    """Yields one unexpected-target for a folder that has files for several other GPUs, and not one for each GPU."""
    pools: dict[tuple[str, str], list[Finding]] = defaultdict(list)
    for item in findings:
        named = naming(item.path) if item.tag == "unexpected-target" and item.path else None
        if named:
            pools[item.package, named.pool].append(item)
        else:
            yield item
    for (package, pool), group in pools.items():
        if len({item.targets for item in group}) == 1:
            yield from group
            continue
        targets = filter(None, (parse_id(target) for item in group for target in item.targets))
        joined = finding(group[0].tag, package, pool or ".", f"This folder has files for {GPUS} too.", targets)
        yield joined._replace(paths=tuple(item.path or "" for item in group))
