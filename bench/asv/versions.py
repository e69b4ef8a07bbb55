"""asv joins results whose benchmarks have one `version`, by default a hash of the timed function alone.

Ours only call a case or a suite that is defined elsewhere, so their versions must hash those definitions.
"""

import hashlib
from pathlib import Path


def version_of(*files: str | Path) -> str:
    texts = (Path(file).read_text(encoding="utf-8") for file in files)
    return hashlib.sha256("".join(texts).encode()).hexdigest()
