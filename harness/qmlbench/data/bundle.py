"""Where the bundled suites and datasets are."""

from pathlib import Path


def bundle_root() -> Path:
    """The folder that holds `suites/` and `datasets/`: in the wheel, else in the checkout."""
    package = Path(__file__).resolve().parents[1]
    return package / "bundle" if (package / "bundle").is_dir() else package.parents[1]
