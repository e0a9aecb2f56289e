"""Files that the packaging takes from the build folder are each target's own."""

import pytest
from support.commands import prefix
from support.packages import Source

CMAKE = """
cmake_minimum_required(VERSION 3.21)
project(foo NONE)
foreach(name by-hook renamed by-docs gen/by-glob)
  file(WRITE ${PROJECT_BINARY_DIR}/${name} "${name} $ENV{DH_ROCM_GFX}")
endforeach()
file(WRITE ${PROJECT_BINARY_DIR}/gen/same "same")
file(WRITE ${PROJECT_BINARY_DIR}/out/$ENV{DH_ROCM_GFX} "linked $ENV{DH_ROCM_GFX}")
file(CREATE_LINK out/$ENV{DH_ROCM_GFX} ${PROJECT_BINARY_DIR}/linked SYMBOLIC)
if("$ENV{DH_ROCM_GFX}" STREQUAL gfx908)
  file(WRITE ${PROJECT_BINARY_DIR}/gen/only-first "first")
  file(WRITE ${PROJECT_BINARY_DIR}/flags "")
else()
  file(WRITE ${PROJECT_BINARY_DIR}/later/only-second "second")
  file(WRITE ${PROJECT_BINARY_DIR}/flags "-DFAST")
endif()
add_custom_target(code ALL make -f ${PROJECT_SOURCE_DIR}/rules.mk)
configure_file(kernel.hip kernel.hip COPYONLY)
install(FILES ${PROJECT_BINARY_DIR}/libfoo.a TYPE LIB)
"""


def with_hook(folder, *lines, files=None):
    rules = "execute_after_dh_install:\n" + "".join(f"\t{line}\n" for line in lines)
    source = Source.new(folder, rules=rules, files={"CMakeLists.txt": CMAKE, **(files or {})})
    (source.path / "Makefile").rename(source.path / "rules.mk")
    return source


def test_by_any_route(tmp_path):
    files = {
        "debian/libfoo-dev.install": "usr/lib\nobj-*/gen/* usr/include\nobj-*/later/* usr/share/foo\n",
        "debian/libfoo-dev.docs": "obj-*/by-docs\n",
    }
    into = "debian/libfoo-dev/usr/include"
    hooks = [f"install -m644 obj-*/by-hook obj-*/linked {into}", f"cat obj-*/renamed > {into}/new"]
    source = with_hook(tmp_path, *hooks, files=files)
    source.build()
    assert list(source.files("libfoo-dev-common")) == ["usr/include/same"]
    for target, only in (("gfx908", {"only-first": "first"}), ("gfx90a", {"only-second": "second"})):
        own = {
            path.rpartition("/")[2]: entry[1].decode()
            for path, entry in source.files(f"libfoo-dev-{target}").items()
            if path.startswith(prefix(target)) and isinstance(entry, tuple) and not path.endswith(".a")
        }
        assert own == only | {
            "by-hook": f"by-hook {target}",
            "linked": f"linked {target}",
            "new": f"renamed {target}",
            "by-docs": f"by-docs {target}",
            "by-glob": f"gen/by-glob {target}",
        }


@pytest.mark.parametrize(
    ("hook", "message"),
    [
        ("mv obj-*/by-hook debian/libfoo-dev/usr", "Copy it instead"),
        (
            "sed -i s/by/at/ obj-*/by-hook && cp obj-*/by-hook debian/libfoo-dev/usr",
            "in one target's build folder only",
        ),
    ],
)
def test_what_reaches_one_target_only_is_refused(tmp_path, hook, message):
    assert message in with_hook(tmp_path, hook).fails()


def test_a_file_that_a_hook_derives_draws_a_warning(tmp_path):
    into = "debian/libfoo-dev/usr"
    log = with_hook(tmp_path, f"sed s/by/at/ obj-*/by-hook > {into}/by-hook", f"cp obj-*/flags {into}/cflags").build()
    assert f"every target gets the same {into}/by-hook" in log
    assert f"every target gets the same {into}/cflags" in log
