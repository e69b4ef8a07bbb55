"""Which GPU this machine has."""

import subprocess


def gpu_model() -> str | None:
    """The NVIDIA models present, each named once, or None. Asking the driver loads no SDK."""
    command = ["nvidia-smi", "--query-gpu=name", "--format=csv,noheader"]
    try:
        listed = subprocess.run(command, capture_output=True, text=True, check=True, timeout=20)
    except (OSError, subprocess.SubprocessError):
        return None
    return ", ".join(sorted({line.strip() for line in listed.stdout.splitlines()} - {""})) or None
