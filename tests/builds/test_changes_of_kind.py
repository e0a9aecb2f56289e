"""Upgrades in which a path becomes shared or per-target, a file or a folder, while the layout may change too."""

import re
from itertools import permutations, product

import pytest
from support.commands import multiarch, prefix, run
from support.packages import PER_TARGET, Source, as_version, deb_of, stanza, with_mishap

pytestmark = pytest.mark.xdist_group("kinds")
P, PART, COMMON = "libfoo-dev", "libfoo-dev-gfx90a", "libfoo-dev-common"
GROUP = f"{P}-{multiarch()}"
LAYOUTS = ("fat", "split")
# For each kind of path, the file at or below it, and what that holds.
KINDS = {
    "shared-file": ("", "same"),
    "own-file": ("", "$(DH_ROCM_GFX)"),
    "shared-folder": ("/inside", "same"),
    "own-folder": ("/inside", "$(DH_ROCM_GFX)"),
}
MOVES = [("fat", P, "fat"), ("fat", P, "split"), ("split", P, "split"), ("split", PART, "split")]
UPGRADES = [(*move, chosen) for move in MOVES for chosen in ("by the GPU", "by hand")]
UPGRADES += [("split", P, "fat", "by the GPU")]
HOLDERS = [COMMON, PART, f"{P}-gfx908"]
# dpkg refuses P while it would break two older parts.
ORDERS = [("fat", order) for order in permutations([P, *HOLDERS])]
ORDERS += [("split", (*order, P)) for order in permutations(HOLDERS)]


def files_at(version):
    """One path for each change of kind, as it is at version 1 or 2."""
    files = {}
    for old, new in permutations(KINDS, 2):
        below, text = KINDS[old if version == 1 else new]
        files[f"usr/share/foo/{old}-to-{new}{below}"] = text
    return files


def release(folder, version, layout, files):
    lines = ["rm -r $(DESTDIR)/usr"]
    lines += [f"echo {text} | install -D -m644 /dev/stdin $(DESTDIR)/{path}" for path, text in files.items()]
    stanzas = stanza(P, f"X-ROCm-Layout: {layout}\n", "${rocm:Depends}, ")
    overrides = {f"debian/{P}.rocm-overrides": "no-device-code\n"}
    return Source.new(folder, PER_TARGET, stanzas, "\n".join(lines), files=overrides).release(str(version))


@pytest.fixture(scope="module")
def releases(tmp_path_factory):
    return {
        (version, layout): release(tmp_path_factory.mktemp(layout), version, layout, files_at(version))
        for version, layout in product((1, 2), LAYOUTS)
    }


def install_version_1(root, repository, asked, chosen):
    """Leaves gfx90a in use, which is not the first in the maintainer's list."""
    root.plug_in("gfx90a" if chosen == "by the GPU" else "gfx908")
    root.apt(repository, "install", asked)
    if chosen == "by hand":
        root.alternatives("--set", GROUP, f"/{prefix('gfx90a')}")


def assert_has_version_2(root, chosen):
    assert set(root.installed().values()) == {"2"}
    wanted = {path: text.replace("$(DH_ROCM_GFX)", "gfx90a") for path, text in files_at(2).items()}
    assert {path: root.read(path) for path in wanted if (root.path / root.resolve(path)).is_file()} == wanted
    assert ("Status: manual" in root.alternatives("--query", GROUP)) == (chosen == "by hand")


@pytest.mark.parametrize(("old", "asked", "new", "chosen"), UPGRADES)
def test_under_apt(releases, root, old, asked, new, chosen):
    install_version_1(root, releases[1, old], asked, chosen)
    log = root.apt(releases[2, new], "dist-upgrade")
    assert "stays as it is" not in log
    assert_has_version_2(root, chosen)
    root.apt(releases[2, new], "purge", f"{P}*")
    assert root.leftovers() == []


@pytest.mark.parametrize(("old", "order"), ORDERS, ids=str)
def test_in_any_order_of_unpacking(releases, root, old, order):
    install_version_1(root, releases[1, old], P, "by hand")
    debs = [deb_of(releases[2, "split"], package) for package in (*order, f"{P}-gfx-all")]
    root.dpkg("--auto-deconfigure", "--unpack", *debs)
    root.dpkg("--configure", "--pending")
    assert_has_version_2(root, "by hand")
    root.apt(releases[2, "split"], "purge", f"{P}*")
    assert root.leftovers() == []


@pytest.mark.parametrize("failing", [COMMON, PART])
def test_a_move_to_split_that_fails_halfway_keeps_a_choice_by_hand(releases, root, selector, tmp_path, failing):
    install_version_1(root, releases[1, "fat"], P, "by hand")
    run("dpkg", *root.options, "--install", selector)
    debs = {package: deb_of(releases[2, "split"], package) for package in (P, *HOLDERS, f"{P}-gfx-all")}
    debs[failing] = with_mishap(debs[failing], "a file cannot be unpacked", tmp_path)
    run("dpkg", *root.options, "--auto-deconfigure", "--unpack", *debs.values(), status=1)
    root.apt(releases[2, "split"], "--fix-broken", "install")
    root.dpkg("--purge", "rocm-select")
    assert_has_version_2(root, "by hand")


def test_a_choice_by_hand_does_not_go_in_silence(releases, root):
    gone = f"Your choice of gfx90a for {P}, by update-alternatives, has gone"
    install_version_1(root, releases[1, "split"], P, "by hand")
    assert gone in root.apt(releases[2, "fat"], "dist-upgrade")
    root.alternatives("--set", GROUP, f"/{prefix('gfx90a')}")
    root.dpkg("--auto-deconfigure", "--unpack", deb_of(releases[2, "split"], P))
    assert gone in root.dpkg("--install", *(deb_of(releases[2, "split"], name) for name in (COMMON, f"{P}-gfx908", P)))
    assert root.in_use() == {P: "gfx908"}


CONFFILE = "etc/foo.conf"


@pytest.fixture(scope="module")
def with_conffile(tmp_path_factory):
    """The conffile is shared in versions 1 and 3. In 2 it is per-target, so that nothing is shared."""
    own = {"usr/share/foo/own": "$(DH_ROCM_GFX)"}
    shared = release(tmp_path_factory.mktemp("split"), 1, "split", own | {CONFFILE: "same"})
    releases = {(1, "split"): shared, (3, "split"): as_version(shared, "3")}
    releases[1, "fat"] = release(tmp_path_factory.mktemp("fat"), 1, "fat", own | {CONFFILE: "same"})
    for layout in LAYOUTS:
        releases[2, layout] = release(tmp_path_factory.mktemp(layout), 2, layout, own | {CONFFILE: "$(DH_ROCM_GFX)"})
    return releases


@pytest.mark.parametrize(("old", "new"), [("fat", "fat"), ("fat", "split"), ("split", "split")])
def test_an_unedited_conffile_becomes_per_target(with_conffile, root, old, new):
    install_version_1(root, with_conffile[1, old], P, "by the GPU")
    assert "stays as it is" not in root.apt(with_conffile[2, new], "dist-upgrade")
    assert root.read(CONFFILE) == "gfx90a"


def test_purging_a_conffiles_former_package_deletes_no_gpus_file(with_conffile, root, selector):
    install_version_1(root, with_conffile[1, "split"], P, "by the GPU")
    run("dpkg", *root.options, "--install", selector)
    log = root.apt(with_conffile[2, "fat"], "dist-upgrade")
    assert f"/{CONFFILE} is still a configuration file of {COMMON}" in log
    assert f"run: sudo apt purge {COMMON} && sudo apt reinstall {P}" in log
    assert root.read(CONFFILE) == "same"
    (root.path / "etc/rocm-targets/gfx90a/foo.conf").write_text("edited")
    root.dpkg("--purge", COMMON)
    assert root.read(CONFFILE) == "edited"


@pytest.mark.parametrize("between", LAYOUTS)
def test_a_conffile_becomes_shared_again(with_conffile, root, between):
    install_version_1(root, with_conffile[1, "split"], P, "by the GPU")
    for repository in (with_conffile[2, between], with_conffile[3, "split"]):
        root.apt(repository, "dist-upgrade")
    assert (root.resolve(CONFFILE), root.read(CONFFILE)) == (CONFFILE, "same")


@pytest.mark.parametrize(("old", "layout"), list(product(LAYOUTS, LAYOUTS)))
def test_the_remedy_for_an_edited_conffile_is_safe_to_follow(with_conffile, root, old, layout):
    new = with_conffile[2, layout]
    owner = P if old == "fat" else COMMON
    install_version_1(root, with_conffile[1, old], P, "by the GPU")
    (root.path / CONFFILE).write_text("mine")
    log = root.apt(new, "dist-upgrade")
    assert root.read(CONFFILE) == "mine"
    (root.path / CONFFILE).rename(root.path / "etc/mine")
    if layout == "split":  # without the owner, that is only half of the remedy
        assert f"is still a configuration file of {owner}" in root.apt(new, "reinstall", PART)
    for command in re.findall(r"sudo apt (\w+(?: [\w-]+)+)", re.search("move it away and run: .*", log)[0]):
        root.apt(new, *command.split())
    assert root.read(CONFFILE) == "gfx90a"
    assert f" /{CONFFILE} " not in (root.path / "var/lib/dpkg/status").read_text()
