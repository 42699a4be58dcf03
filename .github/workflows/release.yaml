# On a tag vVERSION, runs CI and then publishes these from the repository OWNER/REPO:
#
# - On the GitHub release: vpa-index-OS-ARCH.tar.gz for linux and darwin on amd64 and arm64, the krew
#   manifest, the chart's archive and SHA256SUMS. A version with a hyphen is a pre-release.
# - The image for both architectures, as ghcr.io/OWNER/REPO:VERSION.
# - The chart, which names that image, as oci://ghcr.io/OWNER/charts/vpa-index.
#
# GitHub makes a new package private, so make both public after the first release. Users then run:
#
#   kubectl krew install --manifest-url https://github.com/OWNER/REPO/releases/latest/download/vpa-index.yaml
#   helm install vpa-index oci://ghcr.io/OWNER/charts/vpa-index --namespace vpa-index --create-namespace
#
# The Linux binaries need glibc 2.34 or later. The macOS ones are not notarised, and nothing is submitted to
# krew's index. The tests run actionlint on this file, and deploy/release/assemble on made-up archives.
# deploy/release/archive has run only on Linux for amd64, and the image and krew have not been tried.
name: Release

on:
  push:
    tags: ["v*"]

permissions:
  contents: read

jobs:
  test:
    uses: ./.github/workflows/ci.yaml

  binary:
    strategy:
      matrix:
        include:
          # The container's C library is older than the runner's, so more machines can run the binary.
          - {runner: ubuntu-24.04, container: "rust:1.95-bookworm"}
          - {runner: ubuntu-24.04-arm, container: "rust:1.95-bookworm"}
          - {runner: macos-15-intel, container: ""}
          - {runner: macos-15, container: ""}
    runs-on: ${{ matrix.runner }}
    container: ${{ matrix.container }}
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - if: runner.os == 'macOS'
        run: rustup toolchain install 1.95 --profile minimal && rustup default 1.95
      - run: deploy/release/archive
      - uses: actions/upload-artifact@v4
        with:
          name: ${{ matrix.runner }}
          path: dist/*.tar.gz
          if-no-files-found: error

  publish:
    needs: [test, binary]
    runs-on: ubuntu-24.04
    timeout-minutes: 20
    permissions:
      contents: write
      packages: write
    env:
      GH_TOKEN: ${{ github.token }}
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - uses: actions/download-artifact@v4
        with:
          path: dist
          merge-multiple: true
      - name: Name the image and the chart's registry, in lower case
        run: |
          {
            echo "IMAGE=ghcr.io/${GITHUB_REPOSITORY,,}"
            echo "CHARTS=oci://ghcr.io/${GITHUB_REPOSITORY_OWNER,,}/charts"
            echo "VERSION=${GITHUB_REF_NAME#v}"
          } >>"$GITHUB_ENV"
      - run: deploy/release/assemble dist "$GITHUB_REPOSITORY" "$GITHUB_REF_NAME" "$IMAGE"
      - name: Log in
        run: |
          docker login ghcr.io --username "$GITHUB_ACTOR" --password-stdin <<<"$GH_TOKEN"
          helm registry login ghcr.io --username "$GITHUB_ACTOR" --password-stdin <<<"$GH_TOKEN"
      - name: Publish the image
        run: |
          docker buildx create --use
          docker buildx build --file deploy/Dockerfile --build-context binaries=dist/binaries \
            --platform linux/amd64,linux/arm64 --tag "$IMAGE:$VERSION" --push \
            --label "org.opencontainers.image.source=$GITHUB_SERVER_URL/$GITHUB_REPOSITORY" .
          docker run --rm --read-only --network none "$IMAGE:$VERSION" --version
      - name: Publish the chart
        run: helm push "dist/vpa-index-$VERSION.tgz" "$CHARTS"
      - name: Publish the binaries and the krew manifest
        run: |
          flags=(--verify-tag --generate-notes)
          [[ $VERSION != *-* ]] || flags+=(--prerelease)
          gh release create "$GITHUB_REF_NAME" "${flags[@]}" dist/vpa-index* dist/SHA256SUMS
