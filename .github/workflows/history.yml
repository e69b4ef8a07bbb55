name: Benchmark history

on:
  push:
    branches: [main]
  workflow_dispatch:

permissions:
  contents: read

# Each run adds to the results of the one before.
concurrency:
  group: benchmark-history

jobs:
  measure:
    if: github.ref == 'refs/heads/main'
    runs-on: ubuntu-latest
    timeout-minutes: 90
    permissions:
      contents: write
    steps:
      - uses: actions/checkout@v6
        with:
          fetch-depth: 0
      - uses: actions/setup-python@v6
        with:
          python-version: "3.11"
          cache: pip
          cache-dependency-path: constraints.txt
      - name: Check out the earlier results
        run: |
          if git rev-parse --quiet --verify origin/asv-results; then
            git worktree add .asv/results asv-results
          else
            git worktree add --detach .asv/results
            git -C .asv/results switch --orphan asv-results
          fi
      # Each runner has a new host name, which would start a new history.
      - run: make asv-run MACHINE=github-ubuntu
      - name: Keep the results, even if one benchmark failed
        if: ${{ !cancelled() }}
        working-directory: .asv/results
        run: |
          git add --all
          git -c user.name=asv -c user.email=asv@users.noreply.github.com commit --allow-empty --message "Measure $GITHUB_SHA"
          git push origin asv-results
      - if: ${{ !cancelled() }}
        run: make asv-publish
      - if: ${{ !cancelled() }}
        uses: actions/upload-pages-artifact@v4
        with:
          path: .asv/html

  publish:
    needs: measure
    if: ${{ !cancelled() && needs.measure.result != 'skipped' }}
    runs-on: ubuntu-latest
    timeout-minutes: 10
    permissions:
      pages: write
      id-token: write
    environment:
      name: github-pages
      url: ${{ steps.pages.outputs.page_url }}
    steps:
      - id: pages
        uses: actions/deploy-pages@v4
