"""Wheels, zip files and tarballs."""

import base64
import hashlib
import io
import zipfile
from pathlib import Path

WHEEL = "pkg-1-py3-none-any.whl"
RECORD = "pkg-1.dist-info/RECORD"


def as_bytes(content):
    data = content.read_bytes() if isinstance(content, Path) else content
    return data.encode() if isinstance(data, str) else data


def zipped(files, method=zipfile.ZIP_DEFLATED):
    """A key is a name or a ZipInfo."""
    stream = io.BytesIO()
    with zipfile.ZipFile(stream, "w", method) as archive:
        for name, content in files.items():
            archive.writestr(name, as_bytes(content))
    return stream.getvalue()


def record_line(name, data):
    digest = base64.urlsafe_b64encode(hashlib.sha256(data).digest()).decode().rstrip("=")
    quoted = f'"{name}"' if "," in name else name
    return f"{quoted},sha256={digest},{len(data)}"


def wheel(files):
    files = {name: as_bytes(content) for name, content in files.items()} | {
        "pkg-1.dist-info/METADATA": b"Metadata-Version: 2.1\nName: pkg\nVersion: 1\n",
        "pkg-1.dist-info/WHEEL": b"Wheel-Version: 1.0\nGenerator: none\nRoot-Is-Purelib: false\nTag: py3-none-any\n",
    }
    lines = [record_line(name, data) for name, data in files.items()]
    return zipped(files | {RECORD: "\n".join([*lines, f"{RECORD},,", ""])})
