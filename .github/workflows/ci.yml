name: CI

on:
  pull_request:
  push:
    branches: [main]

permissions:
  contents: read

jobs:
  test:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v6
      - uses: actions/setup-python@v6
        with:
          python-version-file: .python-version
      - run: .ci/run

  platforms:
    name: ${{ matrix.os }}, Python ${{ matrix.python }}, ${{ matrix.versions }} versions
    runs-on: ${{ matrix.os }}
    timeout-minutes: 45
    strategy:
      fail-fast: false
      matrix:
        include:
          - { os: ubuntu-24.04-arm, python: "3.15", versions: highest }
          - { os: macos-latest, python: "3.15", versions: highest }
          - { os: windows-latest, python: "3.15", versions: highest }
          - { os: ubuntu-latest, python: "3.15", versions: highest }
          - { os: ubuntu-latest, python: "3.14", versions: lowest }
    defaults:
      run:
        shell: bash
    steps:
      - run: git config --global core.autocrlf false
      - uses: actions/checkout@v6
      - uses: actions/setup-python@v6
        with:
          python-version: ${{ matrix.python }}
      - run: .ci/install ${{ matrix.versions }}
      - run: vsa info
      - run: pytest

  stand-in:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v6
      - uses: actions/setup-python@v6
        with:
          python-version-file: .python-version
      - run: .ci/install highest
      - run: VSA_TEST_STAND_IN=gpu pytest
      - run: VSA_TEST_STAND_IN=mps pytest

  compare:
    if: github.event_name == 'pull_request'
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v6
        with:
          fetch-depth: 0
      - uses: actions/setup-python@v6
        with:
          python-version-file: .python-version
      - run: pip install ".[test,bench]"
      - run: python -m asv_benchmarks compare "$BASE"
        env:
          BASE: ${{ github.event.pull_request.base.sha }}

  publish:
    if: github.event_name == 'push'
    needs: test
    runs-on: ubuntu-latest
    concurrency: publish
    permissions:
      contents: write
      id-token: write
      pages: write
    environment:
      name: github-pages
      url: ${{ steps.deploy.outputs.page_url }}
    steps:
      - uses: actions/checkout@v6
        with:
          fetch-depth: 0
      - uses: actions/setup-python@v6
        with:
          python-version-file: .python-version
      - run: pip install ".[test,bench]"
      - name: Bring in the runners' earlier results
        run: |
          if git rev-parse --verify --quiet origin/benchmark-results; then
            git restore --overlay --source=origin/benchmark-results -- 'asv_benchmarks/results/github-*'
          fi
      # Runners differ, so each kind of CPU is a machine of its own.
      - run: python -m asv_benchmarks record --machine "github $(lscpu | sed -n 's/^Model name://p')"
      - name: Keep the results
        run: |
          git add asv_benchmarks/results
          git -c user.name=github-actions -c user.email=github-actions@github.com \
            commit --message "Record $GITHUB_SHA"
          git push --force origin HEAD:refs/heads/benchmark-results
      - run: python -m asv_benchmarks site
      - uses: actions/upload-pages-artifact@v5
        with:
          path: .asv/html
      - id: deploy
        uses: actions/deploy-pages@v5
