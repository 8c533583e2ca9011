# A tag such as v0.2.0 publishes the image and the chart to the repository's registry, and drafts a release with the
# command line and the agent's packages.
name: Release

on:
  push:
    tags: ["v[0-9]+.[0-9]+.[0-9]+*"]

permissions:
  contents: read

defaults:
  run:
    shell: bash

jobs:
  check:
    runs-on: ubuntu-24.04
    # The tests are known to pass on Debian. Those of the agent trace it, and mount a small disk.
    container:
      image: rust:1.95-bookworm
      options: --init --privileged
    timeout-minutes: 120
    outputs:
      version: ${{ steps.names.outputs.version }}
      registry: ${{ steps.names.outputs.registry }}
    steps:
      - uses: actions/checkout@v5
        with:
          # The library's API is compared with that of an earlier commit.
          fetch-depth: 0
          persist-credentials: false
      - name: See that the tag is the version of the crate and of the chart
        id: names
        run: |
          version=${GITHUB_REF_NAME#v}
          grep --fixed-strings --line-regexp "version = \"$version\"" Cargo.toml
          grep --fixed-strings --line-regexp "version: $version" charts/splitkey/Chart.yaml
          grep --fixed-strings --line-regexp "appVersion: $version" charts/splitkey/Chart.yaml
          echo "version=$version" >> "$GITHUB_OUTPUT"
          echo "registry=ghcr.io/${GITHUB_REPOSITORY_OWNER,,}" >> "$GITHUB_OUTPUT"
      - name: Run all that a change must pass
        run: |
          apt-get update && apt-get install --yes python3-venv strace
          rustup component add clippy rustfmt
          git config --global --add safe.directory "$PWD"
          .ci/run

  # Each architecture builds on a runner of its own kind, since the AWS SDKs take hours under emulation.
  image:
    needs: check
    strategy:
      matrix: &architectures
        include:
          - {arch: amd64, runner: ubuntu-24.04}
          - {arch: arm64, runner: ubuntu-24.04-arm}
    runs-on: ${{ matrix.runner }}
    timeout-minutes: 90
    permissions:
      contents: read
      packages: write
    env:
      IMAGE: ${{ needs.check.outputs.registry }}/splitkey:${{ needs.check.outputs.version }}-${{ matrix.arch }}
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - name: Build the image, and run it
        run: |
          make image
          docker run --rm "$IMAGE" --version
      - name: Push it
        env:
          TOKEN: ${{ github.token }}
        run: |
          docker login "${IMAGE%%/*}" --username "$GITHUB_ACTOR" --password-stdin <<< "$TOKEN"
          docker push "$IMAGE"
      - name: Take the command line out of it
        env:
          ARCHIVE: splitkey_${{ needs.check.outputs.version }}_linux_${{ matrix.arch }}.tar.gz
        run: |
          docker cp "$(docker create "$IMAGE"):/usr/local/bin/splitkey" .
          tar --create --gzip --file "$ARCHIVE" splitkey LICENSE
      - uses: actions/upload-artifact@v4
        with:
          name: command-line-${{ matrix.arch }}
          path: splitkey_*.tar.gz
          if-no-files-found: error

  agent:
    needs: check
    strategy:
      matrix: *architectures
    runs-on: ${{ matrix.runner }}
    # The package runs on the Debian that built it, and on later ones.
    container: rust:1.95-bookworm
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - name: Build the package, and install it
        run: |
          make agent-deb
          apt-get update && apt-get install --yes ./target/splitkey-agent_*.deb
          splitkey-agent --version
      - uses: actions/upload-artifact@v4
        with:
          name: agent-${{ matrix.arch }}
          path: target/splitkey-agent_*.deb
          if-no-files-found: error

  publish:
    needs: [check, image, agent]
    runs-on: ubuntu-24.04
    timeout-minutes: 15
    permissions:
      contents: write
      packages: write
    env:
      REGISTRY: ${{ needs.check.outputs.registry }}
      VERSION: ${{ needs.check.outputs.version }}
      GH_TOKEN: ${{ github.token }}
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: actions/download-artifact@v5
        with:
          path: dist
          merge-multiple: true
      - name: Join the two images under one tag
        run: |
          docker login "${REGISTRY%%/*}" --username "$GITHUB_ACTOR" --password-stdin <<< "$GH_TOKEN"
          image=$REGISTRY/splitkey:$VERSION
          docker buildx imagetools create --tag "$image" "$image-amd64" "$image-arm64"
      - name: Push the chart, with that image as its default
        run: |
          yq --inplace '.image.repository = strenv(REGISTRY) + "/splitkey"' charts/splitkey/values.yaml
          helm package charts/splitkey --destination dist
          helm registry login "${REGISTRY%%/*}" --username "$GITHUB_ACTOR" --password-stdin <<< "$GH_TOKEN"
          helm push "dist/splitkey-$VERSION.tgz" "oci://$REGISTRY/charts"
      - name: Draft the release
        run: |
          (cd dist && sha256sum -- *) > SHA256SUMS
          gh release create "$GITHUB_REF_NAME" --draft --verify-tag --generate-notes SHA256SUMS dist/*
