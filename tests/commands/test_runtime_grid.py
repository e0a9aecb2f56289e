"""Holds the table of releases against the installed runtime. `make test-suites` does so for each Debian release.

The runtime is asked directly, with each file as it is, so neither the tables nor the check's rules filter the grid.
"""

import shutil
from contextlib import closing

import pytest
from support import runtime, synthetic
from support.compilers import BARE, KERNEL, NEWEST, hipcc_clang

from dh_rocm._check.findings import ERROR
from dh_rocm._check.rules.judge import judge
from dh_rocm._check.subject import Subject
from dh_rocm._control.selection import host_codename
from dh_rocm._formats.model import Effort
from dh_rocm._gpu.machine import Gpu, native_targets
from dh_rocm._gpu.targets import KNOWN_PROCESSORS, Target, gpu_modes, in_order, parse_id, version_of
from dh_rocm._inventory.inputs import read_one
from dh_rocm._runtime.finder import Place, RuntimeFinder, runtime_in
from dh_rocm._runtime.loader import Load, Machine, load_all
from dh_rocm._runtime.stand_in import StandIn, Unavailable

BUNDLE = "--cuda-device-only"
GPUS = (
    "gfx803 gfx900:xnack- gfx906 gfx908:sramecc+:xnack- gfx90a:sramecc+ gfx90c:xnack- gfx942:sramecc+:xnack- "
    "gfx950:sramecc+:xnack- gfx1010:xnack- gfx1012:xnack- gfx1030 gfx1031 gfx1100 gfx1152 gfx1201"
)
OWN_TARGETS = ["gfx803", "gfx902", "gfx906", "gfx906:sramecc-:xnack-", "gfx90a:xnack+", "gfx1010", "gfx1030"]
NEWER_TARGETS = ["gfx942", "gfx950", "gfx1100", "gfx1152", "gfx1201"]
GENERIC_TARGETS = [f"gfx{family}-generic" for family in ("9", "9-4", "10-1", "10-3", "11", "12")]
# Only gfx1030's own code has this kernel, so a look-up tells which code the runtime took.
TUNED = KERNEL + '#if __gfx1030__\nextern "C" __attribute__((global)) void tuned() {}\n#endif\n'
IMPORTS = (
    f'{KERNEL}extern __attribute__((device, weak, visibility("default"))) int elsewhere;\n'
    'extern "C" __attribute__((global)) void reads(int *cell) { *cell = elsewhere; }\n'
)


@pytest.fixture
def stand_in():
    with closing(StandIn()) as made:
        yield made


def samples(cc, folder):
    """Returns loose files, by a name that says what each is."""
    found = {}
    for version in (2, 3, 4, 5, 6):
        compiler = NEWEST if version > 3 else hipcc_clang()
        if version < 4 and compiler > 17:
            continue  # no later clang writes these
        flag = f"-mcode-object-version={version}"
        targets = OWN_TARGETS + NEWER_TARGETS * (version > 3) + GENERIC_TARGETS * (version == 6)
        for target in [target for target in targets if version > 2 or target.startswith(("gfx8", "gfx906"))]:
            found[f"{target} {version} bundle"] = cc.source(KERNEL, target, f"{flag} {BUNDLE}", compiler)
            if version > 2 and target in ("gfx906", "gfx1030", "gfx10-3-generic"):
                found[f"{target} {version} bare"] = cc.source(KERNEL, target, f"{flag} {BARE}", compiler)
    found["halves"] = cc.source(KERNEL, "gfx90a:xnack+ gfx90a:xnack- gfx906:sramecc+", f"{runtime.V4} {BUNDLE}")
    found["undefined symbol"] = cc.source(IMPORTS, "gfx1030", f"{runtime.V4} {BUNDLE}")
    for option in ("--strip-all", "--strip-debug"):
        found[option] = cc.make_copy(found["gfx1030 4 bare"], option, tool=f"llvm-objcopy-{NEWEST}")
    made = {}
    for version, method in ((1, "zstd"), (2, "zstd"), (2, "zlib"), (3, "zstd")):
        made[f"compressed {version} {method}"] = synthetic.compressed(
            found["gfx1030 4 bundle"].read_bytes(), version, method
        )
    own, generic = (cc.source(TUNED, target, BARE).read_bytes() for target in ("gfx1030", "gfx10-3-generic"))
    for order, code in {"own": {"gfx1030": own}, "generic": {"gfx10-3-generic": generic}}.items():
        plain = synthetic.bundle(code | {"gfx1030": own, "gfx10-3-generic": generic}, alignment=4096)
        made |= {f"{order} first": plain, f"{order} first, compressed": synthetic.compressed(plain)}
    for name, data in made.items():
        found[name] = folder / f"{len(found)}"
        found[name].write_bytes(data)
    # The check reads a GPU's name in a path as a promise.
    return {name: shutil.copy(file, folder / f"sample{number}") for number, (name, file) in enumerate(found.items())}


def tables_say(file, gpu):
    """Returns "refused", "loaded", or "incomplete" for code that lacks the tuned kernel."""
    package = read_one(str(file), Effort(whole_payloads=True, kernels=True))
    subject = Subject([package], RuntimeFinder([package], Place.ON_THE_INSTALLED_RUNTIME))
    card = Gpu("1", gpu.processor, gpu.processor, gpu.sramecc)
    (needed,) = native_targets([card], subject.held_targets(), host_codename())
    needed = needed._replace(xnack=gpu.xnack)
    findings = list(judge(subject, [needed]))
    if any(each.severity == ERROR or each.tag == "runtime-lacks-gpu" for each in findings):
        return "refused"
    if subject.runtime_lacks(gpu.processor):
        return "refused"
    return "incomplete" if any(each.tag == "missing-kernels" for each in findings) else "loaded"


def runtime_says(outcome):
    if isinstance(outcome, Unavailable):
        assert "does not start" in str(outcome)
        return "refused"
    # The cache's fault belongs to one build of comgr, which only --load can see.
    if outcome is None or outcome.is_caused_by_cache:
        return "loaded"
    return "incomplete" if outcome.lacking == ("tuned",) else "refused"


def load_of(name, file):
    kernels = [] if " 2 bundle" in name else [b"only", b"tuned"] if "first" in name else [b"only"]
    return Load(str(file), 0, file.stat().st_size, frozenset(kernels), 0, "compressed" in name)


def test_the_tables_and_the_runtime_agree_on_what_loads(cc, tmp_path, stand_in):
    files = samples(cc, tmp_path)
    gpus = in_order(mode for target in GPUS.split() for mode in gpu_modes(parse_id(target)))
    # Debian 12's runtime aborts for each bundle that has nothing for a GPU, so one other family stands for all.
    rows = {gpu: [name for name in files if is_near(name, gpu)] for gpu in gpus}
    work = {Machine(runtime.library(), gpu): [load_of(name, files[name]) for name in rows[gpu]] for gpu in gpus}
    verdicts = {}
    for machine, outcomes in load_all(stand_in, work).items():
        for name, outcome in zip(rows[machine.gpu], outcomes, strict=True):
            verdicts[name, str(machine.gpu)] = (tables_say(files[name], machine.gpu), runtime_says(outcome))
    assert {case: pair for case, pair in verdicts.items() if pair[0] != pair[1]} == {}
    answers = [answer for _, answer in verdicts.values()]
    print(f"{runtime.name()}: {len(answers)} pairs, {answers.count('loaded')} loaded")
    assert min(answers.count("loaded"), answers.count("refused")) >= 15


def is_near(name, gpu):
    """Whether the sample is for the GPU's own family, or is the one that every GPU is given."""
    target = parse_id(name.split()[0]) or Target("gfx90a" if name == "halves" else "gfx1030")
    major, minor, _ = version_of(target.processor)
    same_family = version_of(gpu.processor)[:2] == (major, minor) or (
        minor == 99 and version_of(gpu.processor)[0] == major
    )
    return same_family or name == "gfx803 4 bundle"


def test_the_tables_know_the_gpus_that_the_runtime_starts_for(cc, stand_in):
    installed = runtime_in(runtime.library())
    assert len(installed.releases) == 1, f"{installed.name} has no row in releases.py"
    # No release starts for gfx700 to gfx702 here, and the stand-in may be to blame, so the tables claim nothing.
    gpus = [name for name in KNOWN_PROCESSORS if "-" not in name and name not in ("gfx700", "gfx701", "gfx702")]
    code = load_of("", cc.source(KERNEL, "gfx803", f"{runtime.V4} {BARE}"))
    outcomes = load_all(stand_in, {Machine(runtime.library(), Target(gpu)): [code] for gpu in gpus})
    unknown = {machine.gpu.processor for machine, (outcome,) in outcomes.items() if isinstance(outcome, Unavailable)}
    assert unknown == set(filter(installed.lacks, gpus))
    assert outcomes[Machine(runtime.library(), Target("gfx803"))] == [None]
