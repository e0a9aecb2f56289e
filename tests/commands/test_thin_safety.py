"""dh-rocm thin loses nothing: not to a second run, a signal or a mount, and none of a file's attributes."""

import json
import os
import random
import signal
import struct
import subprocess
import sys
import time

import pytest
from support import synthetic
from support.commands import environment, run, snapshot, write_tree

from dh_rocm._errors import size_text
from dh_rocm._thin.drafts import draft_of

GPUS = ("gfx90a", "gfx1030")
BUNDLE = synthetic.bundle({gpu: synthetic.code_object(flags=0, size=300_000, kernels=["k"]) for gpu in GPUS})
# The calls by which a run changes the disk. strace can stop or kill it at each.
STEPS = "flock,fallocate,pwrite64,fsync,chmod,fchmodat,link,linkat,rename,renameat,renameat2,unlink,unlinkat"
AS_ROOT = [] if os.geteuid() == 0 else ["unshare", "--map-root-user"]


@pytest.fixture
def tree(tmp_path):
    files = {f"lib/{name}.hipfb": BUNDLE for name in "abc"}
    for gpu in GPUS:
        files[f"lib/k/k_{gpu}.co"] = synthetic.bundle({gpu: synthetic.code_object(flags=0)})
        files[f"miopen/db/{gpu}.kdb"] = "data"
    tree = write_tree(tmp_path / "tree", files)
    os.link(tree / "lib/a.hipfb", tree / "lib/twin.hipfb")
    for gpu in GPUS:
        (tree / f"lib/k/latest_{gpu}.co").symlink_to(f"k_{gpu}.co")
    return tree


def thin(*arguments, gpu="gfx90a"):
    return ["dh-rocm", "thin", f"--targets={gpu}", *map(str, arguments)]


def thinned(tree, gpu="gfx90a"):
    run(*thin("-o", tree.with_name(gpu), tree, gpu=gpu))
    return snapshot(tree.with_name(gpu))


def copy_of(tree, name):
    run("cp", "-a", tree, tree.with_name(name))
    return tree.with_name(name)


def steps_of(command, log):
    """Each step of a run, as the call's name and how many times that has been made."""
    run("strace", "-o", log, f"--trace={STEPS}", *command)
    names = [line.partition("(")[0] for line in log.read_text().splitlines() if "(" in line]
    return [(name, names[: index + 1].count(name)) for index, name in enumerate(names)]


def at_step(step, action):
    """A job in the background, or under nohup, starts with some signals ignored, so those are set back."""
    name, count = step
    injection = f"--inject={name}:{action}:when={count}"
    return ["env", "--default-signal", "strace", "-o", os.devnull, f"--trace={name}", injection]


def start(*command):
    words = list(map(str, command))
    return subprocess.Popen(words, env=environment(), stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True)


def wait_for(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)


def paused_with_drafts(tree, *arguments):
    """Starts a run, and returns it and its process ID once it has stopped, with a draft written."""
    process = start(*at_step(("fallocate", 2), "signal=STOP"), *thin(*arguments))
    wait_for(lambda: len([path for path in tree.parent.rglob("*") if ".dh-rocm-thin" in str(path)]) > 1)
    with open(f"/proc/{process.pid}/task/{process.pid}/children") as children:
        return process, int(children.read())


def resume(process, child):
    while process.poll() is None:  # it may not have reached its stop yet
        try:
            os.kill(child, signal.SIGCONT)
        except ProcessLookupError:
            break
        time.sleep(0.02)
    return process.communicate()[1]


@pytest.mark.parametrize("name", ["KILL", "TERM", "INT", "HUP"])
def test_after_a_signal_at_any_step_each_file_is_whole_or_thin(tree, tmp_path, name):
    whole, expected = snapshot(tree), thinned(tree)
    steps = steps_of(thin("--in-place", copy_of(tree, "traced")), tmp_path / "log")
    changing = [step for step in steps if step[0].startswith(("rename", "unlink"))]
    chosen = random.Random(name).sample(steps, 6) + (changing if name == "KILL" else changing[1:2])
    partly_done = 0
    for number, step in enumerate(chosen):
        folder = copy_of(tree, str(number))
        run(*at_step(step, f"signal={name}"), *thin("--in-place", folder), status="failure")
        found = snapshot(folder)
        if name != "KILL":
            assert found in (whole, expected), step
            continue
        found = {path: entry for path, entry in found.items() if ".dh-rocm-thin" not in path}
        assert all(found.get(path) in (whole[path], expected.get(path)) for path in {*whole, *found}), step
        partly_done += found not in (whole, expected)
        run(*thin("--in-place", folder))
        assert snapshot(folder) == expected, step
    assert bool(partly_done) == (name == "KILL")


def test_a_signal_leaves_nothing_of_a_copy(tree, tmp_path):
    run(*at_step(("fallocate", 2), "signal=TERM"), *thin("-o", tmp_path / "copy", tree), status=128 + signal.SIGTERM)
    assert os.listdir(tmp_path) == ["tree"]


def test_of_two_runs_for_different_gpus_one_wins_and_the_other_changes_nothing(tree, tmp_path):
    results = {gpu: thinned(tree, gpu) for gpu in GPUS}
    steps = steps_of(thin("--in-place", copy_of(tree, "traced")), tmp_path / "log")
    generator = random.Random(22)
    for number in range(6):
        folder = copy_of(tree, str(number))
        pauses = {gpu: at_step(generator.choice(steps), "delay_enter=300000") for gpu in GPUS}
        runs = {gpu: start(*pauses[gpu], *thin("--in-place", folder, gpu=gpu)) for gpu in GPUS}
        said = {gpu: process.communicate()[1] for gpu, process in runs.items()}
        (winner,) = [gpu for gpu, process in runs.items() if process.returncode == 0]
        assert [gpu for gpu in GPUS if "lacks a target" in said[gpu]] == [gpu for gpu in GPUS if gpu != winner]
        assert snapshot(folder) == results[winner]


@pytest.mark.parametrize(
    ("first", "second"),
    [
        ("--in-place tree", "--in-place tree/lib"),
        ("--in-place tree/lib", "--in-place link"),
        ("--in-place tree", "--in-place link/lib/b.hipfb"),
        ("--in-place tree", "-o other tree"),
        ("-o copy tree", "-o copy tree/lib"),
    ],
)
def test_a_second_run_on_the_same_files_waits(tree, tmp_path, monkeypatch, first, second):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "link").symlink_to("tree")
    process, child = paused_with_drafts(tree, *first.split())
    waiting = start(*thin(*second.split()))
    try:
        assert "so this one waits" in waiting.stderr.readline()
        assert waiting.poll() is None
    finally:
        resume(process, child)
    said = waiting.communicate()[1]
    assert (process.returncode, "in the way" in said) == (0, "copy" in second)
    assert waiting.returncode == (2 if "copy" in second else 0)
    assert list(tmp_path.rglob(".*")) == []


def test_runs_in_other_folders_do_not_wait(tree):
    other = copy_of(tree, "other")
    process, child = paused_with_drafts(tree, "--in-place", tree)
    try:
        assert subprocess.run(thin("--in-place", other), env=environment(), timeout=120).returncode == 0
    finally:
        resume(process, child)


def test_a_file_that_another_program_replaces_meanwhile_is_not_overwritten(tree):
    process, child = paused_with_drafts(tree, "--in-place", tree)
    write_tree(tree, {"lib/new": BUNDLE + b"\0"})
    (tree / "lib/new").rename(tree / "lib/a.hipfb")
    expected = {path: entry for path, entry in snapshot(tree).items() if ".dh-rocm-thin" not in path}
    assert f"another program changed {tree}/lib/a.hipfb" in resume(process, child)
    assert snapshot(tree) == expected


def test_a_killed_runs_drafts_are_cleared_away(tree, tmp_path):
    for file in (tree / "lib/a.hipfb", tree / "lib/gone", tmp_path / "copy"):
        write_tree(tmp_path, {draft_of(str(file)): BUNDLE[:9000], f"{draft_of(str(file))}.lock": ""})
    run(*thin("-o", tmp_path / "copy", tree))
    run(*thin("--in-place", tree))
    assert list(tmp_path.rglob(".*")) == []


@pytest.mark.namespaces
@pytest.mark.parametrize("crosses", [False, True])
def test_mounts_are_skipped_and_named_unless_told_otherwise(tree, tmp_path, crosses):
    volume, single = copy_of(tree, "volume"), write_tree(tmp_path, {"single": BUNDLE}) / "single"
    write_tree(tree, {"my home/hidden": "", "file": ""})
    before = snapshot(volume)

    def with_mounts(*command):
        script = 'mount --bind volume "tree/my home" && mount --bind single tree/file && exec "$@"'
        return run(*AS_ROOT, "unshare", "--mount", "sh", "-c", script, "-", *command, "tree", cwd=tmp_path).stdout

    promise = with_mounts("dh-rocm", "inspect")
    for words in (["-o", "copy"], ["--in-place"]):
        report = json.loads(with_mounts(*thin("--json", *words, *["--cross-mounts"] * crosses)))
        assert [each["path"] for each in report["left_alone"]] == (["file"] if crosses else ["file", "my home"])
        assert (f"thin saves {size_text(report['size_before'] - report['size_after'])}" in promise) != crosses
    assert bool(os.listdir(tmp_path / "copy/my home")) == crosses
    assert (snapshot(volume) == before) != crosses
    assert single.read_bytes() == (tmp_path / "copy/file").read_bytes() == BUNDLE


def test_a_file_that_cannot_be_replaced_is_named_with_what_has_changed(tree):
    expected = thinned(tree)
    steps = steps_of(thin("--in-place", copy_of(tree, "traced")), tree.with_name("log"))
    third = [step for step in steps if step[0].startswith("rename")][2]
    said = run(*at_step(third, "error=EPERM"), *thin("--in-place", tree), status=1).stderr
    assert "cannot change lib/b.hipfb: Operation not permitted. 2 of 7 files were changed" in said
    run(*thin("--in-place", tree))
    assert snapshot(tree) == expected


def attributes(folder):
    found = {}
    for path in (folder, *folder.rglob("*")):
        status, names = path.lstat(), os.listxattr(path, follow_symlinks=False)
        extended = {name: os.getxattr(path, name, follow_symlinks=False) for name in names}
        time = None if path.is_dir() else status.st_mtime_ns
        found[str(path.relative_to(folder))] = (status.st_mode, status.st_uid, status.st_gid, time, extended)
    return found


@pytest.mark.namespaces
def test_modes_acls_and_capabilities_are_kept_and_none_is_gained(tree, tmp_path):
    write_tree(tree, {"ping": "program"})
    user = 1234 if os.geteuid() == 0 else os.geteuid()
    capability = struct.pack("<5I", 0x02000001, 1 << 13, 0, 0, 0).hex()
    for file in (tree / "lib/b.hipfb", tree / "ping"):
        os.chown(file, user, -1)
        run("setfacl", "-m", f"u:{user}:r-x", file)
        file.chmod(0o4750)
        script = f"import os; os.setxattr('{file}', 'security.capability', bytes.fromhex('{capability}'))"
        run(*AS_ROOT, sys.executable, "-c", script)
    run("setfacl", "-d", "-m", f"u:{user}:rwx", tmp_path, tree / "lib")
    before = attributes(tree)
    assert run(*AS_ROOT, *thin("-o", tmp_path / "copy", tree)).stderr == ""
    without_the_right = [*AS_ROOT, "setpriv", "--bounding-set=-setfcap"]
    assert "lacks the capabilities of" in run(*without_the_right, *thin("-o", tmp_path / "poor", tree)).stderr
    assert "would lose its capabilities" in run(*without_the_right, *thin("--in-place", tree), status=1).stderr
    assert attributes(tree) == before
    run(*AS_ROOT, *thin("--in-place", tree))
    expected = {path: value for path, value in before.items() if "gfx1030" not in path}
    assert attributes(tree) == attributes(tmp_path / "copy") == expected


def test_holes_stay_holes(tree, tmp_path):
    with open(tree / "lastlog", "wb") as file:
        file.seek(50 << 20)
        file.write(b"entry")
        file.truncate(100 << 20)
    run("fallocate", "--dig-holes", tree / "lib/b.hipfb")
    run(*thin("-o", tmp_path / "copy", tree))
    run(*thin("--in-place", tree))
    for folder in (tree, tmp_path / "copy"):
        assert (folder / "lib/b.hipfb").read_bytes() == (folder / "lib/c.hipfb").read_bytes()
        assert max((folder / name).stat().st_blocks * 512 for name in ("lastlog", "lib/b.hipfb")) < 100_000
    run("cmp", tree / "lastlog", tmp_path / "copy/lastlog")
