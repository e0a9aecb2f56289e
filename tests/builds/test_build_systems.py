"""The pairs of build system and mode that no example covers. Each project hands the work to the sample Makefile."""

import pytest
from support.commands import check
from support.packages import MAKEFILE, ONCE, PER_TARGET, Source, stanza

COMPILE = 'make -B -f $top/rules.mk DH_ROCM_TARGETS="$1" libfoo.a'
SCRIPT = f'top=$(dirname "$0")\ncp -n $top/kernel.hip . || true\n{COMPILE}\n'
PROJECTS = {
    "cmake+ninja": (
        "-DGPUS",
        {
            "CMakeLists.txt": "cmake_minimum_required(VERSION 3.21)\nproject(foo NONE)\nenable_testing()\n"
            "add_custom_target(code ALL sh ${PROJECT_SOURCE_DIR}/compile ${GPUS} VERBATIM)\n"
            "install(FILES ${PROJECT_BINARY_DIR}/libfoo.a TYPE LIB)\n"
        },
    ),
    "meson": (
        "-Dgpus",
        {
            "meson_options.txt": "option('gpus', type: 'string')\n",
            "meson.build": "project('foo')\ncustom_target(output: 'libfoo.a', install: true, install_dir: 'lib',\n"
            "  command: ['sh', files('compile'), get_option('gpus')])\n",
        },
    ),
    "autoconf": (
        "--with-gpus",
        {
            "configure.ac": "AC_INIT([foo], [1])\nAC_ARG_WITH([gpus])\nAC_SUBST([with_gpus])\n"
            "AC_CONFIG_FILES([Makefile])\nAC_OUTPUT\n",
            "Makefile.in": "all:\n\tsh @srcdir@/compile '@with_gpus@'\n"
            "install:\n\tinstall -D -m644 -t $(DESTDIR)/usr/lib libfoo.a\n",
        },
    ),
}


@pytest.mark.parametrize(
    ("system", "mode", "options"),
    [("cmake+ninja", ONCE, ""), ("meson", ONCE, ""), ("autoconf", ONCE, ""), ("autoconf", PER_TARGET, "-Bout")],
    ids=["ninja once", "meson once", "autoconf once", "autoconf per target in a build folder"],
)
def test_the_targets_reach_the_compiler(tmp_path, system, mode, options):
    option, project = PROJECTS[system]
    files = {"Makefile": None, "rules.mk": MAKEFILE, "compile": SCRIPT} | project
    source = Source.new(tmp_path, f"{mode}X-ROCm-Configure: '{option}={{targets: }}'\n", stanza(), files=files)
    source.edit("debian/rules", "--with rocm", f"--with rocm -S{system} {options}").build()
    assert source.field("libfoo-dev") == "gfx908 gfx90a"
    assert check(source.changes) == []
