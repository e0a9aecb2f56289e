"""Every move from one layout to another, under the real apt."""

from itertools import permutations

import pytest
from support.commands import inspect, multiarch, run
from support.machines import SOURCES
from support.packages import ONCE, PER_TARGET, Source, as_version, stanza, with_mishap

pytestmark = pytest.mark.xdist_group("layouts")
LIBRARY = f"usr/lib/{multiarch()}/libfoo.so.1"
INSTALL = r"""rm $(LIBDIR)/libfoo.a; mkdir $(LIBDIR)/foo
gcc -fPIC -shared -nostdlib -DGPU=0 -Wl,-soname,libfoo.so.1 kernel.o gpu.c -o $(LIBDIR)/libfoo.so.1.0
ln -s libfoo.so.1.0 $(LIBDIR)/libfoo.so.1
for gpu in $(DH_ROCM_TARGETS); do echo $$gpu > $(LIBDIR)/foo/table_$$gpu.dat; done"""
LAYOUTS = {
    "fat": (ONCE, "fat"),
    "thin": (ONCE, "thin"),
    "loose": (ONCE, "split"),
    "per-target-fat": (PER_TARGET, "fat"),
    "per-target-split": (PER_TARGET, "split"),
}
# What a user may have asked apt for. After one build, a part is of no use without P.
P, PART = "libfoo1", "libfoo1-gfx90a"
ASKED = {"thin": [P, PART], "loose": [P, f"{P} {PART}"], "per-target-split": [P, PART]}
MOVES = [(old, new, asked) for old, new in permutations(LAYOUTS, 2) for asked in ASKED.get(old, [P])]


def new_source(folder, name):
    build, layout = LAYOUTS[name]
    stanzas = stanza("libfoo1", f"X-ROCm-Layout: {layout}\n", "${rocm:Depends}, ")
    return Source.new(folder, build, stanzas, INSTALL, files=SOURCES | {"debian/libfoo1.install": "usr\n"})


@pytest.fixture(scope="module")
def releases(tmp_path_factory):
    """Versions 1 and 2 of each layout."""
    first = {name: new_source(tmp_path_factory.mktemp(name), name).release("1") for name in LAYOUTS}
    return {name: (repository, as_version(repository, "2")) for name, repository in first.items()}


def assert_serves_gfx90a(root, layout):
    library = root.path / root.resolve(LIBRARY)
    assert "gfx90a" in inspect(library)[str(library)]["targets"]
    assert (root.path / root.resolve(f"usr/lib/{multiarch()}/foo/table_gfx90a.dat")).read_text() == "gfx90a\n"
    assert root.dpkg("--verify") == ""
    groups = [path.name for path in root.path.glob("var/lib/dpkg/alternatives/*")]
    assert groups == ([f"libfoo1-{multiarch()}"] if layout.startswith("per-target") else [])


def is_left_at_version_1(new, asked):
    """The limits in docs/layouts.md: nothing succeeds a lone part, and apt 3.3 keeps what was asked for by name."""
    if PART not in asked.split():
        return False
    if asked == PART:
        return new.endswith("fat")
    apt = run("dpkg-query", "-W", "-f=${Version}", "apt").stdout
    keeps_named_packages = run("dpkg", "--compare-versions", apt, "ge", "3.1", status=None).returncode == 0
    return keeps_named_packages and new.endswith(("fat", "thin"))


@pytest.mark.parametrize(("old", "new", "asked"), MOVES)
def test_the_library_stays_and_no_group_is_left(releases, root, old, new, asked):
    root.plug_in("gfx90a")
    root.apt(releases[old][0], "install", *asked.split())
    log = root.apt(releases[new][1], "dist-upgrade", "--autoremove")
    if is_left_at_version_1(new, asked):
        assert set(root.installed().values()) == {"1"}, log
        assert_serves_gfx90a(root, old)
        log = root.apt(releases[new][1], "install", "--autoremove", P)
    assert set(root.installed().values()) == {"2"}, log
    assert asked != P or P in root.installed()
    assert_serves_gfx90a(root, new)
    root.apt(releases[new][1], "purge", "libfoo1*")
    assert root.leftovers() == []


@pytest.mark.parametrize("new", ["fat", "thin", "loose"])
@pytest.mark.parametrize("old", ["per-target-fat", "per-target-split"])
def test_a_failed_move_away_from_alternatives_puts_them_back(releases, root, tmp_path, old, new):
    root.plug_in("gfx90a")
    root.apt(releases[old][0], "install", P)
    for deb in sorted(releases[new][1].glob("*.deb")):
        root.dpkg("--auto-deconfigure", "--unpack", with_mishap(deb, "the preinst fails", tmp_path), status=1)
        assert_serves_gfx90a(root, old)


def test_the_maintainer_hears_how_a_thin_packages_users_get_their_upgrade(releases, root, tmp_path):
    source = new_source(tmp_path, "thin").edit("debian/control", "X-ROCm-Layout: thin\n", "")
    thin_control = (source.path / "debian/control").read_text()
    warning = source.run("dh_rocm_control")
    assert "libfoo1-gfx908 and libfoo1-gfx90a" in warning
    assert "Depends: libfoo1 (>= ${binary:Version})" in warning
    transitional = "".join(
        stanza(f"{P}-{gpu}", depends=f"{P} (>= ${{binary:Version}}), ") for gpu in ("gfx908", "gfx90a")
    )
    (source.path / "debian/control").write_text(thin_control + transitional)
    assert "warning" not in source.run("dh_rocm_control")
    root.apt(releases["thin"][0], "install", PART)
    root.apt(source.release("2"), "dist-upgrade")
    assert root.installed() == {P: "2", PART: "2"}
    assert_serves_gfx90a(root, "fat")
