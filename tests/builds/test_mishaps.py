"""A failed or interrupted dpkg run loses no link and no conffile, whichever release built the installed packages."""

import random

import pytest
from support.commands import multiarch, run, snapshot
from support.packages import MISHAPS, as_version, deb_of, with_mishap
from support.stored import CHANGED, CHANGING, INSTALL, other_source, restore, text_source

pytestmark = pytest.mark.xdist_group("mishaps")
FOO, BAR, BAZ = "libfoo-dev", "libbar-dev", "libbaz-dev"
TARGETS = {FOO: ["gfx908", "gfx90a"], BAR: ["gfx908", "gfx90a"], BAZ: ["gfx90a", "gfx908", "gfx1030"]}
PARTS = [f"{FOO}-{target}" for target in TARGETS[FOO]]
LAST = 4


@pytest.fixture(scope="module")
def foo(tmp_path_factory):
    """The archive at each version: 1 by dh-rocm 0.1, 2 by 0.2, and 3 and 4 by today's. In 4, files change kind."""
    folder = tmp_path_factory.mktemp("foo")
    restore("5d4e538-foo", folder / "first/release-1")
    restore("00b2b29-foo", folder / "second/release-1")
    return {
        1: folder / "first/release-1",
        2: as_version(folder / "second/release-1", "2"),
        3: text_source(folder / "third", INSTALL + CHANGING).release("3"),
        4: text_source(folder / "fourth", INSTALL + CHANGED).release("4"),
    }


@pytest.fixture(scope="module")
def others(tmp_path_factory, selector):
    """Another source's package and rocm-select, each by dh-rocm 0.2 and by today's."""
    folder = tmp_path_factory.mktemp("others")
    restore("00b2b29-baz", folder / "baz")
    restore("00b2b29-rocm-select", folder / "selector")
    return {
        BAZ: [deb_of(folder / "baz", BAZ), deb_of(other_source(folder).release("2"), BAZ)],
        "rocm-select": [deb_of(folder / "selector", "rocm-select"), selector],
    }


def files_of(root):
    return {folder: snapshot(root.path / folder) for folder in ("etc", "usr")}


def assert_is_whole(root, version):
    """Each ordinary path leads to the file of the target in use, or to the shared one."""
    in_use = root.in_use()
    wanted = {f"usr/lib/{multiarch()}/{name.removesuffix('-dev')}.txt": target for name, target in in_use.items()}
    target = in_use.get(FOO)
    if target:
        assert root.read("etc/foo.conf").startswith(target)
    if target and version > 1:
        linked, conffile = ("same", target) if version == LAST else (target, "same")
        wanted["usr/share/link"] = wanted[root.resolve("usr/share/folder") + "/file"] = linked
        wanted["usr/share/file/inside" if version == LAST else "usr/share/file"] = target
        wanted["etc/shared.conf"] = conffile
    assert {path: root.read(path) for path in wanted} == wanted
    assert "missing" not in root.dpkg("--verify")


@pytest.mark.parametrize("version", [1, 2, 3])
@pytest.mark.parametrize("mishap", ["the preinst fails", "a file cannot be unpacked"])
def test_a_failed_unpacking_changes_nothing(foo, root, tmp_path, version, mishap):
    root.apt(foo[version], "install", FOO, BAR)
    (root.path / root.resolve("etc/foo.conf")).write_text(f"{root.in_use()[FOO]}, edited")
    before = files_of(root)
    for package in (f"{FOO}-common", *PARTS, FOO, BAR):
        root.dpkg("--auto-deconfigure", "--unpack", with_mishap(deb_of(foo[LAST], package), mishap, tmp_path), status=1)
        assert files_of(root) == before, package
    root.apt(foo[LAST], "full-upgrade")
    assert_is_whole(root, LAST)
    assert root.read("etc/foo.conf").endswith("edited")


@pytest.mark.parametrize("version", [1, 2, 3])
@pytest.mark.parametrize("package", [f"{FOO}-common", f"{FOO}-gfx908"])
@pytest.mark.parametrize("way_out", ["forward", "back"])
def test_after_dpkg_is_killed_either_version_can_be_installed(foo, root, tmp_path, version, package, way_out):
    root.apt(foo[version], "install", FOO, BAR)
    killer = with_mishap(deb_of(foo[LAST], package), "dpkg is killed", tmp_path)
    root.dpkg("--auto-deconfigure", "--unpack", killer, status=-9)
    final = LAST if way_out == "forward" else version
    root.dpkg("--auto-deconfigure", "--unpack", deb_of(foo[final], package), *sorted(foo[final].glob("*.deb")))
    root.dpkg("--configure", "--pending")
    if (final, package) == (2, f"{FOO}-common"):  # as after rm_conffile: the old scripts know of no file to put back
        (root.path / "etc/shared.conf.dpkg-remove").rename(root.path / "etc/shared.conf")
    assert_is_whole(root, final)


def test_a_failed_removal_changes_nothing(foo, root):
    root.plug_in("gfx90a")
    root.apt(foo[3], "install", FOO, BAR)
    before = files_of(root)
    for package in (f"{FOO}-gfx90a", BAR):
        with open(root.path / f"var/lib/dpkg/info/{package}.prerm", "a") as script:
            script.write("exit 1\n")
        root.dpkg("--remove", package, status=1)
        assert files_of(root) == before


def test_a_failed_upgrade_from_0_1_keeps_the_gpus_target(foo, root, selector, tmp_path):
    root.plug_in("gfx90a")
    root.apt(foo[1], "install", FOO)
    run("dpkg", *root.options, "--install", selector)
    failing = with_mishap(deb_of(foo[3], f"{FOO}-gfx90a"), "the preinst fails", tmp_path)
    run("dpkg", *root.options, "--auto-deconfigure", "--install", failing, status=1)
    assert root.in_use() == {FOO: "gfx90a"}


class Machine:
    """Does random things to a root, and knows what must hold after each."""

    def __init__(self, root, foo, others, seed):
        self.root, self.foo, self.others = root, foo, others
        self.chance = random.Random(seed)
        self.version = 1
        self.gpu = None
        self.edited = set()

    def apt(self, *words):
        self.root.apt(self.foo[self.version], *words)

    def dpkg(self, *words, status=0):
        run("dpkg", *self.root.options, *words, status=status)

    def install(self):
        self.apt("install", self.chance.choice([FOO, BAR, *PARTS, *PARTS]))

    def install_another_source(self):
        self.dpkg("--install", self.chance.choice(self.others[self.chance.choice(list(self.others))]))

    def upgrade(self):
        self.version = min(self.version + self.chance.choice([1, 1, 2]), LAST)
        self.apt("full-upgrade")

    def remove(self):
        if present := sorted(self.root.installed().keys() - {f"{FOO}-common"}):  # apt may give up on that
            self.apt(self.chance.choice(["remove", "purge"]), "--autoremove", self.chance.choice(present))
        self.edited = {target for target in self.edited if f"{FOO}-{target}" in self.root.installed()}

    def edit_a_conffile(self):
        if target := self.root.in_use().get(FOO):
            (self.root.path / self.root.resolve("etc/foo.conf")).write_text(f"{target}, edited")
            self.edited.add(target)

    def fail_to_unpack(self):
        repository = self.foo[self.chance.randint(max(self.version, 3), LAST)]
        deb = self.chance.choice(sorted(repository.glob("*.deb")))
        mishap = self.chance.choice([name for name in MISHAPS if "killed" not in name])
        self.dpkg(
            "--auto-deconfigure",
            "--force-depends",
            "--unpack",
            with_mishap(deb, mishap, self.root.path.parent),
            status=1,
        )

    def change_the_gpu(self):
        """The manual: the choice is made at boot with rocm-select, and else when a package is installed."""
        self.gpu = self.chance.choice([None, "gfx908", "gfx90a", "gfx1030"])
        self.root.plug_in(*filter(None, [self.gpu]))
        installed = self.root.installed()
        if "rocm-select" in installed:
            self.root.select("update")
            return
        if from_foo := [name for name in (BAR, *PARTS) if name in installed]:
            self.apt("reinstall", *from_foo)
        if BAZ in installed:
            self.dpkg("--install", self.others[BAZ][int(installed[BAZ]) - 1])

    def check(self):
        installed, in_use = self.root.installed(), self.root.in_use()
        held = {name: targets for name, targets in TARGETS.items() if name in installed}
        held[FOO] = [target for target in TARGETS[FOO] if f"{FOO}-{target}" in installed]
        assert in_use.keys() == {name for name, targets in held.items() if targets}
        for name, target in in_use.items():
            knows_gpus = name == BAZ or self.version > 1 or "rocm-select" in installed  # dh-rocm 0.1 did not
            assert target in ([self.gpu] if knows_gpus and self.gpu in held[name] else held[name]), name
        assert_is_whole(self.root, self.version)
        for target in self.edited if self.version > 1 else ():
            assert self.root.read(f"etc/rocm-targets/{target}/foo.conf") == f"{target}, edited"


@pytest.mark.parametrize("seed", range(4))
def test_random_operations_lose_no_file_and_use_no_wrong_target(foo, others, root, seed):
    machine = Machine(root, foo, others, seed)
    weights = {
        machine.install: 5,
        machine.install_another_source: 2,
        machine.upgrade: 1,
        machine.remove: 3,
        machine.edit_a_conffile: 1,
        machine.fail_to_unpack: 3,
        machine.change_the_gpu: 3,
    }
    for operation in machine.chance.choices(list(weights), weights.values(), k=50):
        operation()
        print(operation.__name__, machine.gpu, root.installed())  # shown if the test fails
        machine.check()
    root.dpkg("--purge", *(deb.name.partition("_")[0] for deb in foo[LAST].glob("*.deb")), *others)
    assert root.leftovers() == []
