"""The environment and the arguments of one build. Whatever the maintainer sets wins."""

import os
import re
import shutil
from collections.abc import Mapping, Sequence

from .._system import files, programs, state
from . import flags
from .plan import Build

CMAKE_TARGET_LISTS = {
    "CMAKE_HIP_ARCHITECTURES": ";",
    "GPU_TARGETS": ";",
    "AMDGPU_TARGETS": ";",
    "GMX_HIP_TARGET_ARCH": ",",
}
_OWN_VARIABLES = ("DH_ROCM_TARGETS", "DH_ROCM_GFX", "DH_ROCM_NAME")
_CLANGS_WITHOUT_QUIET_BRACKETS = (11, 12, 13)
_CLANG_THAT_IGNORES_COMMAS = "clang-21"
_FLAGS_WITH_LTO = ("CFLAGS", "CXXFLAGS", "FFLAGS", "FCFLAGS", "LDFLAGS")


def cmake_arguments(build: Build, given: Sequence[str]) -> list[str]:
    """Upstreams derive one of these from another, so none is passed where the maintainer passes any."""
    if not build.targets or any(_cmake_value(name, given) is not None for name in CMAKE_TARGET_LISTS):
        return []
    return [f"-D{name}={separator.join(map(str, build.targets))}" for name, separator in CMAKE_TARGET_LISTS.items()]


def build_environment(build: Build, base: Mapping[str, str], given: Sequence[str]) -> dict[str, str]:
    environment = {name: value for name, value in base.items() if name not in _OWN_VARIABLES}
    if build.flavour:
        environment["DH_ROCM_FLAVOUR"] = build.flavour
    if not build.targets:
        return _without_hipcc(environment, given)
    ids = [str(target) for target in build.targets]
    environment["DH_ROCM_TARGETS"] = " ".join(ids)
    environment.setdefault("HIP_PLATFORM", "amd")  # hipcc prefers nvcc where both are installed
    environment.setdefault("PYTORCH_ROCM_ARCH", ";".join(ids))
    environment.setdefault("HCC_AMDGPU_TARGET", ",".join(ids))
    environment.setdefault("ROCM_TARGET_LST", os.path.abspath(_target_file(build)))
    _mend_flags(environment, given)
    config_file = os.path.abspath(_clang_config_file(build))
    # The variable has no way to quote. Older clangs do not know --config=, and do not need it.
    if len(ids) > 1 and shutil.which(_CLANG_THAT_IGNORES_COMMAS) and not re.search(r"[\s\\]", config_file):
        edits = environment.get("CCC_OVERRIDE_OPTIONS", "#")
        environment["CCC_OVERRIDE_OPTIONS"] = f"{edits} {flags.comma_list_edit(ids, config_file)}"
    if build.gfx:
        environment |= {"DH_ROCM_GFX": build.gfx, "DH_ROCM_NAME": build.upstream_name}
    return environment


def prefer_prefixes(environment: dict[str, str], prefixes: Sequence[str], multiarch: str) -> None:
    """Makes a build find these targets' files before those at the ordinary paths."""

    def existing(*folders: str) -> list[str]:
        # gfortran warns of a folder that does not exist, once for each source file.
        return list(filter(os.path.isdir, (prefix + folder for prefix in prefixes for folder in folders)))

    libraries = existing(f"/lib/{multiarch}", "/lib")
    for name, folders in {
        "CMAKE_PREFIX_PATH": existing(""),
        "PKG_CONFIG_PATH": existing(f"/lib/{multiarch}/pkgconfig", "/lib/pkgconfig", "/share/pkgconfig"),
        "CPATH": existing("/include", f"/include/{multiarch}"),
        "LD_LIBRARY_PATH": libraries,
        "LIBRARY_PATH": libraries,  # for a Makefile that ignores LDFLAGS
    }.items():
        if folders:
            environment[name] = ":".join(filter(None, (environment.get(name), *folders)))
    if programs_folders := existing("/bin"):
        environment["PATH"] = ":".join([*programs_folders, environment.get("PATH", os.defpath)])
    if libraries:
        environment["LDFLAGS"] = " ".join(
            [environment.get("LDFLAGS", ""), *(f"-L{each}" for each in libraries)]
        ).strip()


def write_target_files(build: Build) -> None:
    """Writes the list that stops rocm_agent_enumerator from probing the build host, and the same as clang's options."""
    if build.targets:
        files.write(_target_file(build), "".join(f"{target}\n" for target in build.targets))
        files.write(_clang_config_file(build), "".join(f"--offload-arch={target}\n" for target in build.targets))


def hip_compiler() -> str | None:
    """The clang that Debian's hipcc runs. CMake's HIP language refuses hipcc, and does not find that clang."""
    if not shutil.which("hipcc"):
        return None
    depends = programs.output(["dpkg-query", "-W", "-f=${Depends}", "hipcc"], may_fail=True)
    version = re.search(r"(?:^|, )clang-(\d+)", depends)
    return shutil.which(f"clang++-{version[1]}") if version else None


def _without_hipcc(environment: dict[str, str], given: Sequence[str]) -> dict[str, str]:
    """debian/rules exports hipcc for the HIP build. A plain flavour keeps it only if its own arguments name a GPU."""
    if any("gfx" in word for word in given):
        return environment
    for compiler, names in (("CC", ["CFLAGS"]), ("CXX", ["CXXFLAGS", "LDFLAGS"])):
        if "hipcc" in environment.get(compiler, ""):
            del environment[compiler]
            environment |= {name: flags.without_offloading(environment[name]) for name in names if name in environment}
    return environment


def _target_file(build: Build) -> str:
    return f"{state.ROOT}/targets/{build.key}"


def _clang_config_file(build: Build) -> str:
    return f"{_target_file(build)}.cfg"


def _mend_flags(environment: dict[str, str], given: Sequence[str]) -> None:
    keep = environment.get("DH_ROCM_DEVICE_DEBUG", "") not in ("", "0")
    for name in _FLAGS_WITH_LTO:
        if name in environment:
            environment[name] = flags.without_lto(environment[name])
    host_flags = f"{environment.get('CXXFLAGS', '')} {environment.get('CPPFLAGS', '')}"
    if "HIPFLAGS" not in environment:
        has_old_clang = any(shutil.which(f"clang-{version}") for version in _CLANGS_WITHOUT_QUIET_BRACKETS)
        edits = flags.driver_edits(
            " ".join([host_flags, *given]), keep_device_debug_info=keep, has_old_clang=has_old_clang
        )
        environment.setdefault("CCC_OVERRIDE_OPTIONS", edits)
    environment.setdefault("HIPFLAGS", flags.for_clang(host_flags, keep_device_debug_info=keep))
    for variable, language, name in (("CXX", "CXX", "CXXFLAGS"), ("CC", "C", "CFLAGS")):
        assigned = [word.partition("=")[2] for word in given if word.startswith(f"{variable}=")]
        compiler = _cmake_value(f"CMAKE_{language}_COMPILER", given) or [environment.get(variable, ""), *assigned][-1]
        if flags.is_clang(compiler):
            environment[name] = flags.for_clang(environment.get(name, ""), keep_device_debug_info=keep)


def _cmake_value(name: str, arguments: Sequence[str]) -> str | None:
    matches = (re.fullmatch(rf"(?:-D\s*)?{name}(?::\w+)?=(.*)", word, re.DOTALL) for word in reversed(arguments))
    return next((match[1] for match in matches if match), None)
