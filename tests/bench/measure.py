import statistics
import subprocess
import sys
import time
from typing import NamedTuple

from support.commands import REPOSITORY, environment, run, write_tree

WORK = REPOSITORY / "build/bench"


class Cost(NamedTuple):
    seconds: float
    megabytes: float


def once(command, cwd=None, statuses=(0,)):
    report = write_tree(WORK, {}) / "memory"
    start = time.perf_counter()
    result = subprocess.run(
        ["/usr/bin/time", "-q", "-f", "%M", "-o", report, *command],
        cwd=cwd,
        env=environment(),
        stdout=subprocess.DEVNULL,
        stderr=subprocess.PIPE,
    )
    seconds = time.perf_counter() - start
    assert result.returncode in statuses, result.stderr[-2000:]
    return Cost(seconds, int(report.read_text()) * 1024 / 1e6)


def side_by_side(jobs, rounds):
    """The jobs take turns. Each gets its median time and its peak memory."""
    costs = [[job() for job in jobs] for _ in range(rounds)]
    return [
        Cost(statistics.median(cost.seconds for cost in own), max(cost.megabytes for cost in own))
        for own in zip(*costs, strict=True)
    ]


def show(label, cost, peer, goal):
    ratio = f"{cost.seconds / peer.seconds:5.2f} x ({cost.seconds:.3f} s / {peer.seconds:.3f} s)"
    print(f"{label:44} {ratio:30} {cost.megabytes:5.0f} MB   goal: {goal}", flush=True)


def apt_for(suite, folder, kinds=("deb",)):
    """Returns the configuration of a private apt state, with that suite's lists."""
    mirror = run("apt-get", "indextargets", "--format", "$(REPO_URI)", "Label: Debian").stdout.split()[0]
    keyring = "/usr/share/keyrings/debian-archive-keyring.gpg"
    settings = {
        "Dir::Etc::SourceList": folder / "sources.list",
        "Dir::Etc::SourceParts": "-",
        "Dir::State::Lists": folder / "lists",
        "Dir::State::status": "/dev/null",
        "Dir::Cache": folder,
    }
    files = {
        "apt.conf": "".join(f'{name} "{value}";\n' for name, value in settings.items()),
        "sources.list": "".join(f"{kind} [signed-by={keyring}] {mirror} {suite} main\n" for kind in kinds),
        "lists/partial/.keep": "",
    }
    run("apt-get", "update", env={"APT_CONFIG": write_tree(folder, files) / "apt.conf"})
    return folder / "apt.conf"


def download(package, suite="sid"):
    if not list(WORK.glob(f"{package}_*.deb")):
        run("apt-get", "download", package, cwd=WORK, env={"APT_CONFIG": apt_for(suite, WORK / suite)})
    return next(WORK.glob(f"{package}_*.deb"))


def wheel(project):
    """The newest on PyPI for this Python."""
    pattern = f"{project.replace('-', '_')}-*.whl"
    if not list(WORK.glob(pattern)):
        run(sys.executable, "-m", "pip", "download", "--no-deps", "--only-binary=:all:", "-d", WORK, project)
    return next(WORK.glob(pattern))


def unpacked(package, suite="sid"):
    if not (WORK / package).exists():
        run("dpkg-deb", "-x", download(package, suite), WORK / "unpacking")
        (WORK / "unpacking").rename(WORK / package)
    return WORK / package
