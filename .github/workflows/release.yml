# Builds and tests the packages of a tag such as v0.1.0, and attaches them to a draft release.
# It uploads to no package index.
name: Release

on:
  push: {tags: ["v*"]}

permissions: {contents: read}

jobs:
  build:
    runs-on: ubuntu-latest
    container:
      image: debian:12
      # The tests hide the build's libraries with bubblewrap, which needs namespaces.
      options: --privileged
    steps:
      - run: apt-get update && apt-get install -y --no-install-recommends bzip2 ca-certificates git
      - uses: actions/checkout@v4
        with: {persist-credentials: false}
      - uses: mamba-org/setup-micromamba@v2
      - name: Check that the tag is the version
        run: grep -qF "project(Gridmark VERSION ${GITHUB_REF_NAME#v} " CMakeLists.txt
      - run: git config --global --add safe.directory "$GITHUB_WORKSPACE" && scripts/test
      - run: scripts/package
      - run: cd build/packages && sha256sum -- * > SHA256SUMS
      - uses: actions/upload-artifact@v4
        with: {name: packages, path: build/packages}

  draft:
    needs: build
    runs-on: ubuntu-latest
    permissions: {contents: write}
    steps:
      - uses: actions/download-artifact@v4
        with: {name: packages, path: packages}
      - env: {GH_TOKEN: "${{ github.token }}"}
        run: gh release create "$GITHUB_REF_NAME" packages/* --draft --verify-tag --repo "$GITHUB_REPOSITORY"
