name: CI

on:
  push:
    branches: [main]
  pull_request:
  workflow_call:
  # Advisories appear without any commit.
  schedule:
    - cron: "17 5 * * 1"

permissions:
  contents: read

concurrency:
  group: ${{ github.workflow }}-${{ github.ref }}
  cancel-in-progress: true

jobs:
  test:
    runs-on: ubuntu-24.04
    timeout-minutes: 45
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - run: rustup toolchain install 1.95 --profile minimal --component clippy,rustfmt && rustup default 1.95
      - uses: actions/cache@v4
        with:
          path: |
            ~/.cargo/registry
            ~/.cache/vpa-index
            target
          key: ${{ runner.os }}-${{ hashFiles('Cargo.lock', 'tests/tools') }}
      # The full-disk test mounts a tmpfs in a user namespace, which Ubuntu restricts.
      - run: sudo sysctl kernel.apparmor_restrict_unprivileged_userns=0
      - run: .ci/run

  audit:
    runs-on: ubuntu-24.04
    timeout-minutes: 15
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - run: cargo install --locked cargo-audit
      - run: cargo audit

  image:
    runs-on: ubuntu-24.04
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - run: docker build --file deploy/Dockerfile --tag vpa-index .
      - name: Answer from the example, as restricted as in the chart
        run: >-
          docker run --rm --interactive --read-only --tmpfs /tmp --cap-drop ALL --network none
          vpa-index vpas --all-namespaces --from - < examples/shop.yaml
