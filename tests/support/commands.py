import json
import os
import subprocess
import sys
from functools import cache
from pathlib import Path

REPOSITORY = Path(__file__).resolve().parents[2]
_INHERITED_NOISE = ("DH_", "DEB_", "MAKE", "MFLAGS", "ROCM_", "HSA_", "HIP", "CXX", "CC")


@cache
def environment():
    """The copy of dh-rocm beside this Python, set up as the README says."""
    clean = {name: value for name, value in os.environ.items() if not name.startswith(_INHERITED_NOISE)}
    clean |= {"PATH": f"{Path(sys.executable).parent}:/usr/sbin:/usr/bin", "LC_ALL": "C.UTF-8"}
    script = 'eval "$(dh-rocm env)" && env -0'
    listing = subprocess.run(["sh", "-c", script], env=clean, capture_output=True, text=True, check=True).stdout
    return dict(entry.split("=", 1) for entry in listing.split("\0") if entry)


def run(*command, cwd=None, env=None, status=0, merge=False, **options):
    result = subprocess.run(
        [str(word) for word in command],
        cwd=cwd,
        env=environment() | {name: str(value) for name, value in (env or {}).items()},
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT if merge else subprocess.PIPE,
        text=True,
        errors="backslashreplace",
        timeout=1500,
        **options,
    )
    output = result.stdout + (result.stderr or "")
    assert "Traceback" not in output, output
    if status == "failure":
        assert result.returncode != 0, output[-6000:]
    elif status is not None:
        assert result.returncode == status, output[-6000:]
    return result


def inspect(*arguments, status=0):
    """The reports, by path."""
    files = json.loads(run("dh-rocm", "inspect", "--json", *arguments, status=status).stdout)["files"]
    return {file["path"]: file for file in files}


def check(*arguments, env=None):
    """The findings. The exit status must agree with them."""
    result = run("dh_rocm_check", "--json", *arguments, env=env, status=None)
    findings = json.loads(result.stdout)["findings"]
    assert result.returncode == any(finding["severity"] == "error" for finding in findings), result.stderr
    return findings


def table(*arguments):
    result = run("dh_rocm_check", *arguments, status=None)
    cells = result.stdout.splitlines()[-1].split()[1:]
    assert ("NO" in cells) == bool(result.returncode)
    return cells


def brief(findings):
    return [" ".join([finding["tag"], *finding["targets"]]) for finding in findings]


@cache
def multiarch():
    return run("dpkg-architecture", "-qDEB_HOST_MULTIARCH").stdout.strip()


def prefix(processor):
    return f"usr/lib/{multiarch()}/rocm-targets/{processor}"


def write_tree(root, files):
    """Values are text, bytes, or a Path to copy."""
    root.mkdir(parents=True, exist_ok=True)
    for name, content in files.items():
        path = root / name
        path.parent.mkdir(parents=True, exist_ok=True)
        data = content.read_bytes() if isinstance(content, Path) else content
        path.write_bytes(data.encode() if isinstance(data, str) else data)
    return root


def snapshot(root):
    """Each file's mode and bytes, or a link's text."""
    return {
        str(path.relative_to(root)): os.readlink(path)
        if path.is_symlink()
        else (path.stat().st_mode, path.read_bytes())
        for path in root.rglob("*")
        if path.is_symlink() or path.is_file()
    }
