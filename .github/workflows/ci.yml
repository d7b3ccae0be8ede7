name: CI

on:
  push:
    branches: [main]
  pull_request:
  workflow_call:

permissions:
  contents: read

jobs:
  checks:
    runs-on: ubuntu-latest
    timeout-minutes: 30
    strategy:
      fail-fast: false
      matrix:
        python: ["3.11", "3.13"]
    steps:
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          persist-credentials: false
      - uses: actions/setup-python@5fda3b95a4ea91299a34e894583c3862153e4b97 # v7.0.0
        with:
          python-version: ${{ matrix.python }}
      - name: Install actionlint
        run: GOBIN="$PWD/.venv-tools/bin" go install github.com/rhysd/actionlint/cmd/actionlint@v1.7.12
      - run: .ci/run

  # .ci/run tests the lowest versions on a subset. This runs nearly everything on them.
  lowest:
    runs-on: ubuntu-latest
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          persist-credentials: false
      - uses: actions/setup-python@5fda3b95a4ea91299a34e894583c3862153e4b97 # v7.0.0
        with:
          python-version: "3.11"
      - run: scripts/test-lowest --ignore tests/shipping --ignore tests/report

  platforms:
    strategy:
      fail-fast: false
      matrix:
        os: [macos-latest, windows-latest]
    runs-on: ${{ matrix.os }}
    timeout-minutes: 45
    steps:
      # The tests compare stored files byte for byte.
      - run: git config --global core.autocrlf false
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          persist-credentials: false
      - uses: actions/setup-python@5fda3b95a4ea91299a34e894583c3862153e4b97 # v7.0.0
        with:
          python-version: "3.13"
      - run: python -m pip install --requirement requirements/dev.txt --editable .
      - run: evalsmith run --example
      - run: python -m playwright install chromium
      - run: python -P -m pytest -n auto --dist loadfile

  action:
    strategy:
      fail-fast: false
      matrix:
        os: [ubuntu-latest, macos-latest]
    runs-on: ${{ matrix.os }}
    timeout-minutes: 10
    steps:
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          persist-credentials: false
      - name: The example passes
        uses: ./
        with:
          config: examples/evalsmith.yaml
      - name: A gate that is too high fails
        id: strict
        continue-on-error: true
        uses: ./
        with:
          config: examples/evalsmith.yaml
          fail-under: mrr=1
          upload-summary: false
      - name: Check that it did
        if: steps.strict.outcome != 'failure' || steps.strict.outputs.failed-gates != '1'
        run: exit 1

  image:
    runs-on: ubuntu-latest
    timeout-minutes: 10
    steps:
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          persist-credentials: false
      - run: docker build --tag evalsmith .
      - run: docker run --rm evalsmith evalsmith run --example
