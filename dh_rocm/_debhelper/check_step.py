"""dh_rocm_check in the sequence: has the package trees judged, and hands the measured field on."""

import glob
import os

from .._build.libraries import Libraries
from .._check.modes.in_build import BuiltSource, Measurement, check_build
from .._check.rules.judge import Request
from .._check.verdict import Verdict
from .._check.wrong_lintian_tags import device_code_overrides
from .._control import lintian, package_files
from .._control.config import Config
from .._errors import Error
from .._inventory.package import FIELD, OVERRIDES_FOLDER
from .._layout.paths import in_prefix, prefixes_folder
from .._split.stored import StoredPlan
from .._system import (
    files,
    state,
    templates,  # noqa: F401 - Jinja2 is slow to import, and now the stand-in is being compiled anyway
)
from . import measured
from .call import Call
from .members import exclusions_by_place


def check_packages(call: Call, request: Request) -> Verdict:
    builds = call.plan()
    for package in call.acted:
        _refuse_files_below_the_source(call, package)
    if not builds.builds and not request.targets:
        return Verdict()
    builds.require_unchanged()
    was_built_here = os.path.exists(state.STARTED)
    if (
        was_built_here
        and any(build.arguments for build in builds.builds)
        and not os.path.exists(state.ARGUMENTS_PASSED)
    ):
        call.warn("X-ROCm-Configure reached no build system. Call dh_auto_configure, or pass its words yourself.")
    stored = StoredPlan()
    source = BuiltSource(
        builds.config,
        targets=list(builds.targets.targets) if builds.targets else [],
        trees={package: tree for package, tree in call.trees.items() if package not in stored.unbuilt},
        acted=call.acted,
        excluded=(*call.excluded, *exclusions_by_place(call, stored)),
        override_files=call.override_files,
        alternatives={name: package.linked_paths for name, package in stored.packages.items()},
        added_conflicts={name: package.relations.get("Conflicts", []) for name, package in stored.packages.items()},
        architecture=call.architecture,
        with_copies=_stanzas_with_copies(builds.config),
        hip_builds={build.flavour for build in builds.builds if build.targets} or {""},
    )
    verdict, measurements = check_build(source, request)
    if not call.no_act:
        static_sources = Libraries(builds, call.architecture, call.multiarch).static_built_using()
        for measurement in measurements:
            _hand_on(measurement, call.multiarch, stored, static_sources)
        measured.add({package.name: {FIELD: value} for package, value in measurements})
    return verdict


def _refuse_files_below_the_source(call: Call, package: str) -> None:
    """Raises an error for a file such as /build/foo-1.0/obj-x86_64-linux-gnu/lib/libfoo.so in a package."""
    here, tree = os.getcwd().strip("/"), call.trees[package]
    prefixes = glob.glob(f"{glob.escape(tree)}{prefixes_folder(call.multiarch)}/*")
    for folder in (f"{tree}/{here}", *(in_prefix(here, prefix) for prefix in prefixes)):
        for path in files.files_in(folder):
            if here and not any(text in f"{folder}/{path}" for text in call.excluded):
                raise Error(
                    f"{package} would install /{here}/{path}, which is below the folder of this build. Upstream has "
                    "probably made a relative install folder absolute. With CMake, pass it with a type, as in: "
                    "dh_auto_configure -- -DCMAKE_INSTALL_LIBDIR:PATH=lib/$(DEB_HOST_MULTIARCH)"
                )


def _stanzas_with_copies(config: Config) -> list[str]:
    if not config.generated:
        return []
    from .._split.layouts import layout_class

    return [binary.name for binary in config.binaries if layout_class(config, binary).members_stand_alone]


def _hand_on(measurement: Measurement, multiarch: str, stored: StoredPlan, static_sources: str) -> None:
    package, value = measurement
    is_compiled = bool(package.binaries_where(lambda _: True))
    variables = {"rocm:GPU-Architecture": value, "rocm:Static-Built-Using": static_sources if is_compiled else ""}
    package_files.set_substvars(package.name, variables)
    planned = stored.packages[package.name].fields if package.name in stored.packages else {}
    own_fields = [name for name, text in {FIELD: value, **planned}.items() if text and name.startswith("X-")]
    tags = device_code_overrides(package, multiarch, own_fields)
    lintian.add_overrides(package.name, package.origin, package.name, tags)
    if package.overrides:
        files.write(f"{package.origin}/{OVERRIDES_FOLDER}/{package.name}", package.overrides)
