"""Builds the package for pip (PEP 517 and 660), with the standard library alone.

setuptools would have to be downloaded or installed first, so the package could not be installed
offline into a new virtual environment.
"""

import base64
import hashlib
import io
import sys
import tarfile
import zipfile
from pathlib import Path

try:
    import tomllib
except ImportError:
    sys.exit(f"hotmesh needs Python 3.11 or later, but this is {sys.version.split()[0]}")

_PROJECT = tomllib.loads(Path("pyproject.toml").read_text("utf-8"))["project"]
_RELEASE = f"{_PROJECT['name']}-{_PROJECT['version']}"


def build_wheel(wheel_directory: str, config_settings: object = None,
                metadata_directory: object = None) -> str:
    return _write_wheel(wheel_directory, _read(*_sources()))


def build_editable(wheel_directory: str, config_settings: object = None,
                   metadata_directory: object = None) -> str:
    return _write_wheel(wheel_directory, {"hotmesh.pth": bytes(Path.cwd()) + b"\n"})


def build_sdist(sdist_directory: str, config_settings: object = None) -> str:
    files = _read(Path("pyproject.toml"), Path("build_backend.py"), *_sources())
    name = f"{_RELEASE}.tar.gz"
    with tarfile.open(Path(sdist_directory, name), "w:gz") as archive:
        for path, content in {**files, "PKG-INFO": _metadata()}.items():
            entry = tarfile.TarInfo(f"{_RELEASE}/{path}")
            entry.size = len(content)
            archive.addfile(entry, io.BytesIO(content))
    return name


def _sources() -> list[Path]:
    return [*sorted(Path("hotmesh").rglob("*.py")), Path("hotmesh/py.typed")]


def _read(*paths: Path) -> dict[str, bytes]:
    return {path.as_posix(): path.read_bytes() for path in paths}


def _lines(*lines: str) -> bytes:
    return "".join(f"{line}\n" for line in lines).encode()


def _metadata() -> bytes:
    return _lines("Metadata-Version: 2.1", f"Name: {_PROJECT['name']}",
                  f"Version: {_PROJECT['version']}", f"Summary: {_PROJECT['description']}",
                  f"Requires-Python: {_PROJECT['requires-python']}",
                  *(f"Requires-Dist: {each}" for each in _PROJECT["dependencies"]),
                  *(f"Classifier: {each}" for each in _PROJECT["classifiers"]))


def _entry_points() -> bytes:
    return b"".join(_lines(f"[{group}]", *(f"{name} = {value}" for name, value in points.items()))
                    for group, points in _PROJECT["entry-points"].items())


def _record(path: str, content: bytes) -> str:
    digest = base64.urlsafe_b64encode(hashlib.sha256(content).digest()).decode().rstrip("=")
    return f"{path},sha256={digest},{len(content)}"


def _write_wheel(folder: str, files: dict[str, bytes]) -> str:
    info, name = f"{_RELEASE}.dist-info", f"{_RELEASE}-py3-none-any.whl"
    files[f"{info}/METADATA"] = _metadata()
    files[f"{info}/entry_points.txt"] = _entry_points()
    files[f"{info}/WHEEL"] = _lines("Wheel-Version: 1.0", "Generator: hotmesh",
                                    "Root-Is-Purelib: true", "Tag: py3-none-any")
    files[f"{info}/RECORD"] = _lines(*map(_record, files, files.values()), f"{info}/RECORD,,")
    with zipfile.ZipFile(Path(folder, name), "w") as wheel:
        for path, content in files.items():
            entry = zipfile.ZipInfo(path)  # its time is fixed, so every build gives the same file
            entry.external_attr = 0o100644 << 16
            wheel.writestr(entry, content, zipfile.ZIP_DEFLATED)
    return name
