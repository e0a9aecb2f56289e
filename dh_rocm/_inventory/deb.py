"""Binary packages."""

from .._errors import FormatError, InputError
from .._formats import ar
from .._formats.archives import DEB
from .._formats.model import Effort
from .._formats.tar import TarStream
from .._formats.window import Window
from .archive import add_tar_members, inner_path
from .package import Package, Progress


def read_deb(path: str, window: Window, effort: Effort, progress: Progress | None = None) -> Package:
    package = Package(path)
    package.packing = DEB
    has_data = False
    try:
        for name, body in ar.members(window):
            if body and name.startswith("control.tar") and not package.fields:
                package.fields = _read_control(body)
            elif body and name.startswith("data.tar") and package.fields and not has_data:
                has_data = True
                add_tar_members(TarStream(body), package, effort, progress)
        if not has_data:
            raise FormatError("it lacks control.tar or data.tar")
    except FormatError as failure:
        if not package.fields:
            raise InputError(f"cannot open {path}: {failure}. Build or download it again.") from None
        package.error = str(failure)
    package.resolve_thin_archives()
    return package


def _read_control(body: Window) -> dict[str, str]:
    from debian.deb822 import Deb822

    text = ""
    stream = TarStream(body)
    for member in stream.members():
        if inner_path(member.name) == "control" and member.isreg():
            text = stream.read(member.size).decode(errors="replace")
    try:
        fields = {name.lower(): value for name, value in Deb822(text.split("\n")).items()}
    except ValueError as failure:
        raise FormatError(f"its control file is corrupt: {failure}") from None
    if not fields.get("package"):
        raise FormatError("it has no control file that names the package")
    return fields
