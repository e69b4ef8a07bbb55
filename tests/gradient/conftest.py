import itertools

import pytest

import qmlbench as qb


@pytest.fixture(params=["native", "numpy", "cirq", "cudaq"])
def backend_name(request):
    try:
        qb.get_backend(request.param)
    except qb.InputError as error:
        pytest.skip(str(error))
    return request.param


@pytest.fixture
def run_suite(tmp_path):
    """Run a gradient suite with the given TOML in this process."""
    numbers = itertools.count()

    def run(text, **options):
        folder = tmp_path / f"study{next(numbers)}"
        folder.mkdir()
        split = "" if "split" in text else 'split = { design = "resampled" }\n'
        (folder / "small.toml").write_text(f'task = "gradient"\n{split}{text}')
        return qb.run(folder / "small.toml", out=folder / "run", workers=0, report=False, **options)

    return run
