"""Where qmlbench and a project came from, as addresses that work on another machine."""

import re
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple
from urllib.parse import urlsplit
from urllib.request import url2pathname

from qmlbench.errors import InputError
from qmlbench.running.environment import git_output, install_origin

_REMEDY = "Install qmlbench again from its Git address, a wheel or a checkout, and repeat this command."


class Wheel(NamedTuple):
    name: str
    content: bytes


def qmlbench_source() -> str | Wheel:
    """A pinned requirement, or a wheel if qmlbench came from this machine, which CI cannot reach.

    Never the bare name: qmlbench is not on PyPI, where anyone could publish a package of that name.
    """
    origin = install_origin()
    if not origin:
        raise InputError(
            f"The installer did not note where qmlbench came from, so CI could not get it. {_REMEDY}"
        )
    address = origin["url"]
    if vcs := origin.get("vcs_info"):
        address = f"{vcs['vcs']}+{address}@{vcs['commit_id']}"
    options = {
        "sha256": origin.get("archive_info", {}).get("hashes", {}).get("sha256"),
        "subdirectory": origin.get("subdirectory"),
    }
    if fragment := "&".join(f"{name}={value}" for name, value in options.items() if value):
        address += f"#{fragment}"
    url = urlsplit(origin["url"])
    if url.scheme != "file":
        return f"qmlbench @ {address}"
    path = Path(url2pathname(url.path))
    if not path.exists():
        raise InputError(f"qmlbench was installed from {path}, which is gone, and CI needs a copy. {_REMEDY}")
    return Wheel(path.name, path.read_bytes()) if path.suffix == ".whl" else _built(address)


def _built(address: str) -> Wheel:
    with TemporaryDirectory() as folder:
        command = [
            sys.executable,
            "-m",
            "pip",
            "wheel",
            "--quiet",
            "--no-deps",
            "--wheel-dir",
            folder,
            address,
        ]
        finished = subprocess.run(command, capture_output=True, text=True, errors="replace")
        if finished.returncode:
            raise InputError(
                f"CI needs a wheel of qmlbench, and pip could not build one from {address}. Build one, "
                f"install it, and repeat this command. pip said: {finished.stderr.strip()[-300:]}"
            )
        (wheel,) = Path(folder).glob("*.whl")
        return Wheel(wheel.name, wheel.read_bytes())


def web_links(project: Path) -> dict[str, str]:
    """asv's settings for its links to a repository and its commits, without any user name or token."""
    remote = git_output(project, "remote", "get-url", "origin")
    # Both https://host/owner/name.git and git@host:owner/name.git.
    url = urlsplit(re.sub(r"^([\w.-]+@[\w.-]+):", r"ssh://\1/", remote))
    if not url.hostname:
        return {"project_url": "#", "show_commit_url": "#"}
    if url.scheme in ("http", "https"):
        site = f"{url.scheme}://{url.netloc.rpartition('@')[2]}"
    else:
        site = f"https://{url.hostname}"
    page = site + url.path.rstrip("/").removesuffix(".git")
    return {"project_url": page, "show_commit_url": f"{page}/commit/"}
