# Shows within a day when a new release of Ray breaks the operator. This workflow has not been run.
name: Newest Ray

on:
  schedule:
    - cron: "17 5 * * *"
  workflow_dispatch:

permissions:
  contents: read

jobs:
  short-suite:
    runs-on: ubuntu-24.04
    timeout-minutes: 45
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"
      - run: make .venv/.installed
      - name: Run the short suite on the newest Ray on PyPI
        run: |
          version=$(.venv/bin/python -m hack.newest_ray)
          echo "Ray $version" >>"$GITHUB_STEP_SUMMARY"
          make e2e CLUSTER=kind RAY="$version" ARGS="-m short"
