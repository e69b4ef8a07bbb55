name: Drift check
description: Run the default suites, compare them with the committed baseline, and keep the run.

runs:
  using: composite
  steps:
    - shell: bash
      run: make drift ARGS="--out reports/runs/ci"
    - if: ${{ !cancelled() }}
      shell: bash
      run: .venv/bin/qmlbench compare reports/baseline reports/runs/ci --format markdown >> "$GITHUB_STEP_SUMMARY"
    - if: ${{ !cancelled() }}
      uses: actions/upload-artifact@v6
      with:
        name: run
        path: reports/runs/ci
