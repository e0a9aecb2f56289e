"""Each command's options and words. The parser, --help, the man pages and the completion all come from here."""

from typing import NamedTuple


class Option(NamedTuple):
    flags: tuple[str, ...]
    help: str
    value: str = ""
    choices: tuple[str, ...] = ()
    repeats: bool = False


class Operand(NamedTuple):
    key: str  # its name among the parsed options
    value: str
    help: str
    how_many: str | None = None  # "*" for any number, "+" for at least one


class Command(NamedTuple):
    name: str
    summary: str
    description: tuple[str, ...]
    examples: tuple[tuple[str, str], ...]  # what each does, and a line that can be pasted
    options: tuple[Option, ...] = ()
    operands: tuple[Operand, ...] = ()
    files: tuple[tuple[str, str], ...] = ()
    environment: tuple[tuple[str, str], ...] = ()

    @property
    def shared_options(self) -> tuple[Option, ...]:
        return SHARED_OPTIONS if self.name.startswith("dh_") else ()


SHARED_OPTIONS = (
    Option(("-a", "--arch"), "Act on architecture-dependent packages."),
    Option(("-i", "--indep"), "Act on architecture-independent packages."),
    Option(("-p", "--package"), "Act on this package.", "PACKAGE"),
    Option(("-N", "--no-package"), "Do not act on this package.", "PACKAGE"),
    Option(("--remaining-packages",), "Do not act on packages that this override has already acted on."),
    Option(("-X", "--exclude"), "Leave out files whose path contains ITEM.", "ITEM"),
    Option(("-P", "--tmpdir"), "Use DIR as the package's build folder.", "DIR"),
    Option(("--mainpackage",), "Treat this package as the first one.", "PACKAGE"),
    Option(("-n", "--no-scripts"), "Do not add to maintainer scripts."),
    Option(("-O",), "Pass an option that is ignored if this command does not know it.", "OPTION"),
    Option(("-v", "--verbose"), "Say what is done to each file."),
    Option(("--no-act",), "Change nothing."),
)

COMMAND = Operand("command", "COMMAND", "After --, the command and its arguments.", "+")
_ANY_PATH = "A file, folder, wheel, zip file, tarball, .deb or .changes."
_JSON = Option(("--json",), "Print JSON instead of text.")
_DEEP = Option(("--deep",), "Decompress large compressed bundles whole, and verify their checksums.")
_TOPOLOGY = ("DH_ROCM_KFD_TOPOLOGY", "A folder to read instead of /sys/class/kfd/kfd/topology.")
_OVERRIDE = ("HSA_OVERRIDE_GFX_VERSION", "Replaces each GPU's version, as it does for the runtime.")
_VISIBLE = ("ROCR_VISIBLE_DEVICES, HIP_VISIBLE_DEVICES", "Hide the GPUs that they do not list, as for the runtime.")

CHECK = Command(
    "dh_rocm_check",
    "prove from the binaries which AMD GPUs a package runs on",
    description=(
        "With no PATH, this is the check step of the rocm sequence: it judges the package trees against the source's "
        "targets, and sets X-ROCm-GPU-Architecture to what it measures.",
        "With paths, it checks files, folders, wheels, zip files, tarballs, .deb and .changes files, anywhere. The "
        "expected targets are those of --targets, else those of the package's field, else every target that the input "
        "holds.",
        "For a program, it also checks the libraries that the loader would find. With --installed, it checks packages "
        "through their ordinary paths, against this machine's GPUs or, with none, against their own targets.",
        "In a build, and with --load, the installed HIP runtime also loads the code on a stand-in for each GPU, and "
        "each kernel is looked up. No kernel is executed, none of the input's code runs, and no GPU is used. "
        "The tags are listed in dh-rocm(7).",
    ),
    examples=(
        ("Check a package against the GPUs that it declares", "dh_rocm_check libfoo1_1.0_amd64.deb"),
        (
            "Check a build folder for two GPUs, and have the HIP runtime load it",
            "dh_rocm_check --load --targets 'gfx90a gfx1100' build/",
        ),
        ("See whether an installed package has code for this machine", "dh_rocm_check --installed libfoo1"),
    ),
    options=(
        Option(("--targets",), "Expect these targets; 'native' stands for this machine's GPUs.", "LIST"),
        Option(
            ("--installed",), "Check the installed packages that are named in place of paths, or all that use ROCm."
        ),
        Option(("--fail-on",), "Fail on findings of this severity or worse.", "SEVERITY", ("error", "warning")),
        _JSON,
        Option(("--load",), "Have the installed HIP runtime load the code, and warn of what it is not asked about."),
        Option(("--no-load",), "In a build: only read the files."),
        Option(("--quick",), "Judge large compressed bundles by their tables. A build then loads nothing."),
        Option(("--deep",), "Read them whole, which is the default."),
    ),
    operands=(Operand("paths", "PATH", _ANY_PATH, "*"),),
    files=(
        (
            "debian/PACKAGE.rocm-overrides",
            "Lines of 'tag [path-glob]' that silence findings. It travels in the package.",
        ),
    ),
    environment=(_TOPOLOGY, _OVERRIDE, _VISIBLE),
)
CONTROL = Command(
    "dh_rocm_control",
    "generate the per-GPU stanzas of debian/control",
    description=(
        "Writes the stanzas that each split or thin stanza needs, and changes no other byte of the file. "
        "Run it after changing the targets or such a stanza, and commit the result. In a build it only checks.",
    ),
    examples=(
        ("Write the stanzas, after a change in debian/control", "dh_rocm_control"),
        ("Keep the GPUs of the package that is in the archive", "dh_rocm_control --from ../libfoo1_1.0_amd64.deb"),
    ),
    options=(
        Option(("--check",), "Change nothing; print a diff and exit 1 if the stanzas are out of date."),
        Option(("--from",), "First set X-ROCm-Targets to the GPUs of this built tree, file or package.", "PATH"),
    ),
    files=(("debian/control", "Replaced atomically. Generated stanzas have X-ROCm-Generated-From."),),
)
SPLIT = Command(
    "dh_rocm_split",
    "move per-GPU files to their prefixes and packages",
    description=(
        "The split step of the rocm sequence, which runs after dh_link. After per-target builds, it keeps files that "
        "are the same in every build once, and puts the others in each target's prefix, with alternatives for their "
        "ordinary paths. After one build, it moves a split package's loose per-GPU files to the per-GPU packages.",
        "It also sets ${rocm:Depends}. What it cannot do right, it refuses before any file moves. With --no-act -v it "
        "prints its plan.",
    ),
    examples=(("Print the plan, from execute_before_dh_rocm_split in debian/rules", "dh_rocm_split --no-act -v"),),
)
RUN = Command(
    "dh_rocm_run",
    "run a command for each build, with its settings",
    description=(
        "For debian/rules. Runs COMMAND once for each build, in that build's folder and with the environment that "
        "dh_auto_build would have: DH_ROCM_TARGETS, DH_ROCM_GFX, HIPFLAGS and the rest. It stops at the first failure.",
    ),
    examples=(
        (
            "Run a test program from each build folder, where there is a GPU for it",
            "dh_rocm_run --needs-gpu -- clients/staging/foo-test",
        ),
    ),
    options=(
        Option(("--needs-gpu",), "For tests: skip builds that this machine's GPU cannot run, and honour nocheck."),
        Option(("-S", "--buildsystem"), "As for dh_auto_build.", "SYSTEM"),
        Option(("-B", "--builddirectory"), "As for dh_auto_build.", "DIR"),
        Option(("-D", "--sourcedirectory"), "As for dh_auto_build.", "DIR"),
    ),
    operands=(COMMAND,),
    environment=(_TOPOLOGY, _OVERRIDE, _VISIBLE),
)
INSPECT = Command(
    "dh-rocm inspect",
    "show the AMD GPU code in files, folders and archives",
    description=("Lists the targets of each file, with no verdict. It exits 1 where device code is unreadable.",),
    examples=(
        ("See which GPUs a package has code for, and how large each one's is", "dh-rocm inspect libfoo1_1.0_amd64.deb"),
    ),
    options=(_JSON, _DEEP),
    operands=(Operand("paths", "PATH", _ANY_PATH, "+"),),
    environment=(("NO_COLOR", "Turns colour off. There is none unless the output is a terminal."),),
)
THIN = Command(
    "dh-rocm thin",
    "copy a file, folder or archive with only some GPUs' code",
    description=(
        "Takes the other GPUs' code out of shared libraries, programs and bundles, and leaves out their loose kernels. "
        "Each new file is read back and verified before it gets its name. A .deb becomes a package that can be "
        "installed in place of the original, and a wheel gets a new RECORD.",
        "A file that cannot be taken apart stays whole, and the report says why. If a file is damaged or lacks a "
        "target, nothing is written. A file that only names another GPU stays, and is listed.",
    ),
    examples=(
        ("Make a package for one GPU, in this folder", "dh-rocm thin --targets gfx1100 -o . libfoo1_1.0_amd64.deb"),
        ("See what a folder would lose", "dh-rocm thin --targets gfx1100 --in-place --no-act build/"),
    ),
    options=(
        Option(("--targets",), "Keep the code for these targets; 'native' stands for this machine's GPUs.", "LIST"),
        Option(
            ("-o", "--output"), "Write the result here. A file or an archive may be written into a folder.", "OUTPUT"
        ),
        Option(("--in-place",), "Change the input itself."),
        Option(("-X", "--exclude"), "Leave files whose path contains ITEM as they are.", "ITEM", repeats=True),
        Option(("--cross-mounts",), "Also go into the file systems that are mounted below a folder."),
        Option(("--no-act",), "Write nothing, and say what would be done."),
        _JSON,
    ),
    operands=(Operand("path", "PATH", "A file, folder, wheel, zip file, tarball or .deb."),),
    environment=(_TOPOLOGY, _OVERRIDE, _VISIBLE),
)
SIMULATE = Command(
    "dh-rocm simulate",
    "run a command on stand-in GPUs, which execute no kernel",
    description=(
        "Runs COMMAND on the real HIP runtime, with one stand-in GPU for each target, and no real one. Kernels "
        "are loaded and their launches accepted, but they are not executed, so all their results are wrong.",
        "Afterwards it names each kernel that the command registered and that has no code for one of the GPUs. It "
        "exits with the command's status, or 1 if that is 0 and there is such a kernel. Signals are passed on.",
    ),
    examples=(("See whether a program starts on a gfx1100", "dh-rocm simulate --targets gfx1100 -- ./program"),),
    options=(Option(("--targets",), "Stand in for these GPUs, such as gfx90a:xnack+ or gfx1100.", "LIST"),),
    operands=(COMMAND,),
)
DIFF = Command(
    "dh-rocm diff",
    "show what each AMD GPU gains and loses between two versions",
    description=(
        "Prints a line for each GPU whose coverage, kernels or size differ, and nothing if none does. Packages and "
        "files are paired across a change of version or soname, and a generic target counts for its members.",
        "It exits 1 if a GPU that OLD serves is lost, and 2 if device code is unreadable. Lost kernels are reported, "
        "and do not fail.",
    ),
    examples=(
        ("Compare two versions of a package", "dh-rocm diff libfoo1_1.0_amd64.deb libfoo2_2.0_amd64.deb"),
        ("Compare an upload with a folder of the archive's packages", "dh-rocm diff old/ foo_2.0_amd64.changes"),
    ),
    options=(
        Option(("--targets",), "Compare only these GPUs, as after a build for fewer.", "LIST"),
        Option(("-X", "--exclude"), "Leave out files whose path contains ITEM.", "ITEM", repeats=True),
        _JSON,
    ),
    operands=(Operand("old", "OLD", _ANY_PATH), Operand("new", "NEW", "The same, for the later version.")),
)
ARCHIVE = Command(
    "dh-rocm archive",
    "show which packages in apt's lists are for which AMD GPUs",
    description=(
        "Draws a table of the packages that use ROCm, from the GPUs that they declare in apt's lists. One that "
        "declares none is shown as unknown. The columns are those of --targets, else this machine's GPUs, else all "
        "that any package declares, else the distribution's.",
    ),
    examples=(
        ("See what has code for this machine's GPU", "dh-rocm archive"),
        ("List what to rebuild for a new GPU, in order", "dh-rocm archive --targets gfx1201 --rebuilds"),
        ("Download one source's packages, and read what they hold", "dh-rocm archive --measure rocrand"),
    ),
    options=(
        Option(("--targets",), "Show these GPUs.", "LIST"),
        Option(("--rebuilds",), "Print only the sources that lack one of the GPUs, one a line, in build order."),
        Option(("--measure",), "Download the packages, one at a time, and judge them by their files."),
        _JSON,
    ),
    operands=(Operand("names", "PACKAGE", "Show only these source or binary packages.", "*"),),
    environment=(
        ("APT_CONFIG", "Another configuration of apt, as for another suite's lists."),
        _TOPOLOGY,
        _OVERRIDE,
        _VISIBLE,
    ),
)
MIGRATE = Command(
    "dh-rocm migrate",
    "move the packaging in this folder to the add-on",
    description=(
        "Adds dh-sequence-rocm to debian/control, and deletes from debian/rules what the add-on does: the list of "
        "GPUs, the flags for hipcc, the test for /dev/kfd, and the overrides for dh_dwz, dh_strip and dh_gencontrol. "
        "The package keeps its GPUs, and every other byte stays.",
        "What it does not understand it leaves alone, and lists with advice. A second run changes nothing.",
    ),
    examples=(("See the edits, and make none", "dh-rocm migrate --no-act"),),
    options=(Option(("--no-act",), "Print the diff, and change nothing."),),
    files=(("debian/control, debian/rules", "Each is replaced atomically."),),
)
GPUS = Command(
    "dh-rocm gpus",
    "list this machine's AMD GPUs",
    description=("Asks the kernel, so ROCm need not be installed.",),
    examples=(("List the GPUs for a script", "dh-rocm gpus --json"),),
    options=(_JSON,),
    environment=(_TOPOLOGY, _OVERRIDE, _VISIBLE),
)
ENV = Command(
    "dh-rocm env",
    "print shell lines that let dh find a copy installed by pip",
    description=("Prints the settings with which dh finds the add-on in a virtual environment.",),
    examples=(("Set this shell up. The Debian package does not need that", 'eval "$(dh-rocm env)"'),),
)

DEBHELPER_COMMANDS = (CHECK, CONTROL, RUN, SPLIT)
SUBCOMMANDS = (INSPECT, THIN, SIMULATE, DIFF, ARCHIVE, MIGRATE, GPUS, ENV)

BUILD_ENVIRONMENT = (
    ("ROCM_TARGET_ARCH_FIXED", "Narrows a local build to fewer targets. The others' packages are not built."),
    ("DH_ROCM", "Set to off before a dh_auto_* call, it makes that call the stock one."),
    (
        "DH_ROCM_ANY_TARGET",
        "The per-target build dependencies of which any target's files will do, such as libfoo-dev, or for one build "
        "libfoo-dev/gfx1030.",
    ),
    ("DH_ROCM_DEVICE_DEBUG", "Set to 1, it keeps device debug information."),
    ("DH_ROCM_TARGETS", "Set for each build step: its target IDs, separated by spaces."),
    ("DH_ROCM_GFX, DH_ROCM_NAME", "Set for each step of a per-target build: the processor, and upstream's name."),
    ("DH_ROCM_FLAVOUR", "Set for each step of a flavour's build: its name."),
)
