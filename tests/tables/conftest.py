import pytest

from qmlbench.data.tables.dataset import table_dataset


@pytest.fixture
def read(tmp_path):
    """Save text or bytes under a name, and read the file as a dataset."""

    def read(content, file="table.csv", label="kind", **options):
        path = tmp_path / file
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return table_dataset(path, name="table", label=label, **options)

    return read
