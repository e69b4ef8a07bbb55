"""qmlbench beside its peers. Run `python -m bench.peers --help` from the repository root."""
