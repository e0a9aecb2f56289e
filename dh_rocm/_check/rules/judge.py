"""The rules that a build's check and a check of finished files share."""

import os
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import TYPE_CHECKING, NamedTuple

from ..._formats.model import Effort
from ..._gpu import tables
from ..._gpu.machine import Gpu
from ..._gpu.targets import Target, uncovered
from ..._runtime.finder import Place
from ..._system import files
from ..findings import Finding, finding
from ..subject import Subject, rocm_libraries
from .completeness import completeness_findings
from .coverage import coverage_findings
from .duties import Question
from .fallbacks import a_fallback_needs_no_rocm
from .file_faults import file_findings
from .loadable import Answers, loadable_findings
from .stores import store_findings
from .tensile import tensile_findings
from .two_runtimes import a_process_has_one_runtime

if TYPE_CHECKING:
    from .loading import Loading

_HEADER_FOLDERS = f"{tables.HEADER_LIBRARIES} {tables.KERNEL_LIBRARIES}".lower().replace(" ", "|")
_HIP_IN_A_HEADER = re.compile(
    rf'include\s*[<"]({_HEADER_FOLDERS})/|hip/hip_runtime|__HIP_|__HIPCC__|hipLaunchKernel|__device__|__global__'
)

TargetChoice = Callable[[Subject], Sequence[Target]]


class Request(NamedTuple):
    """What a check was asked."""

    targets: TargetChoice | None = None
    gpus: Sequence[Gpu] = ()  # where the question is whether it will run on this machine
    effort: Effort = Effort()
    place: Place = Place.ANYWHERE
    loading: "Loading | None" = None  # if the real runtime is to be asked
    follows_libraries: bool = True  # those of this machine that a lone file needs


def judge(
    subject: Subject, expected: Sequence[Target], elsewhere: Iterable[str] = (), loading: "Loading | None" = None
) -> Iterator[Finding]:
    """Yields all that the files and the runtime decide. Whether having no code is a fault is for the caller to say."""
    question = Question(subject, expected, frozenset(elsewhere))
    answers, not_loaded = loading.ask(question) if loading else (Answers(), [])
    yield from not_loaded
    yield from file_findings(subject)
    yield from loadable_findings(question, answers)
    yield from coverage_findings(subject, expected, elsewhere)
    yield from completeness_findings(question)
    yield from store_findings(question)
    yield from tensile_findings(question)
    yield from a_process_has_one_runtime(subject)
    yield from a_fallback_needs_no_rocm(subject)
    if subject.is_host_only():
        used = " ".join(rocm_libraries(subject.rocm_users())) or "functions of ROCm or OpenCL"
        yield Finding(
            "host-only", subject.name, cause=f"{subject.name} has no device code of its own, and uses {used}."
        )


def shortfall(tag: str, package: str, asked: Iterable[Target], held: Iterable[Target], cause: str) -> list[Finding]:
    """Returns a finding if a list of targets, such as a dependency's, does not cover all that are asked for."""
    lacking = uncovered(asked, held)
    return [finding(tag, package, None, cause, lacking)] if lacking else []


def backend_was_off(subjects: Iterable[Subject]) -> bool:
    """Returns whether a whole source or upload makes no use of a GPU.

    One package without any is just its documentation.
    """
    return not any(subject.may_have_code() or subject.rocm_users() for subject in subjects)


def is_header_only(subjects: Sequence[Subject], *, lacks_tests: bool) -> bool:
    """Returns True if nothing compiled is shipped, and the headers use HIP or have tests that would hold code."""
    if any(subject.items for subject in subjects):
        return False
    packages = [package for subject in subjects for package in subject.packages]
    headers = [f"{each.origin}/{path}" for each in packages for path in each.files if path.startswith("usr/include/")]
    headers = list(filter(os.path.isfile, headers))
    return any(lacks_tests or _HIP_IN_A_HEADER.search(files.read(header)) for header in headers)
