name: Newest SDKs

on:
  schedule:
    - cron: "17 4 * * 1"
  workflow_dispatch:

permissions:
  contents: read

jobs:
  newest:
    runs-on: ubuntu-latest
    timeout-minutes: 45
    steps:
      - uses: actions/checkout@v6
      - uses: actions/setup-python@v6
        with:
          python-version: "3.13"
      - run: make setup
      - name: Upgrade past the pins
        run: |
          .venv/bin/python -m pip install --upgrade numpy scipy scikit-learn numba cirq-core \
            dimod dwave-samplers dwave-system
          .venv/bin/python -m pip install --upgrade --no-deps cuda-quantum-cu13
      - name: Fail if CUDA-Q would be skipped
        run: .venv/bin/python -c 'import qmlbench; qmlbench.get_backend("cudaq")'
      - run: .venv/bin/pytest -q tests/backends tests/circuits
      - if: ${{ !cancelled() }}
        uses: ./.github/actions/drift
