# Pushing a tag such as v0.1.0 publishes binaries under the names in Cargo.toml's binstall table.
name: Release

on:
  push:
    tags: ["v*"]

permissions:
  contents: read

jobs:
  check:
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - name: Check that cargo binstall will look where this release goes
        run: |
          wanted="$GITHUB_SERVER_URL/$GITHUB_REPOSITORY $GITHUB_REF_NAME"
          found=$(cargo metadata --no-deps --format-version 1 |
            jq -r '.packages[] | select(.name == "bmad-dev-loop") | "\(.repository) v\(.version)"')
          if [ "$found" != "$wanted" ]; then
            echo "::error file=Cargo.toml::repository and version are $found, but this release is $wanted"
            exit 1
          fi

  build:
    needs: check
    strategy:
      matrix:
        include:
          - { target: x86_64-unknown-linux-musl, runner: ubuntu-24.04 }
          - { target: aarch64-unknown-linux-musl, runner: ubuntu-24.04-arm }
          - { target: x86_64-apple-darwin, runner: macos-15-intel }
          - { target: aarch64-apple-darwin, runner: macos-latest }
    runs-on: ${{ matrix.runner }}
    env:
      TARGET: ${{ matrix.target }}
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - run: rustup toolchain install stable --profile minimal --target "$TARGET" && rustup default stable
      - if: runner.os == 'Linux'
        run: |
          sudo apt-get update && sudo apt-get install --yes musl-tools
          echo "CC_${TARGET//-/_}=musl-gcc" >>"$GITHUB_ENV"
      - run: cargo build --release --locked --target "$TARGET"
      - name: Run the demo, and pack
        run: |
          binary=target/$TARGET/release/bmad-dev-loop
          name=bmad-dev-loop-$GITHUB_REF_NAME-$TARGET
          "$binary" demo
          mkdir "$name"
          cp "$binary" README.md LICENSE "$name"
          "$binary" completions man >"$name/bmad-dev-loop.1"
          tar -czf "$name.tar.gz" "$name"
      - uses: actions/upload-artifact@v4
        with:
          name: ${{ matrix.target }}
          path: "*.tar.gz"
          if-no-files-found: error

  publish:
    needs: build
    runs-on: ubuntu-24.04
    permissions:
      contents: write
    steps:
      - uses: actions/download-artifact@v5
        with:
          merge-multiple: true
      - run: |
          sha256sum -- *.tar.gz >SHA256SUMS
          gh release create "$GITHUB_REF_NAME" --verify-tag --generate-notes ./*.tar.gz SHA256SUMS
        env:
          GH_TOKEN: ${{ github.token }}
          GH_REPO: ${{ github.repository }}
