# A tag such as v0.2.0 publishes the image, the chart and the wheel. This workflow has not been run.
name: Release

on:
  push:
    tags: ["v[0-9]*"]

permissions:
  contents: read

jobs:
  check:
    runs-on: ubuntu-24.04
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v4
        with:
          fetch-depth: 0 # The last release is read from git history.
      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"
      - name: Check that the tag is the package's version
        run: |
          version=$(python -c 'import tomllib; print(tomllib.load(open("pyproject.toml", "rb"))["project"]["version"])')
          if [ "$GITHUB_REF_NAME" != "v$version" ]; then
            echo "The tag is $GITHUB_REF_NAME, but pyproject.toml has the version $version" >&2
            exit 1
          fi
      - run: make lint
      - run: make test
      - run: make test-long
      - run: make test-install

  publish:
    needs: check
    runs-on: ubuntu-24.04
    timeout-minutes: 45
    permissions:
      contents: write
      packages: write
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"
      - name: Name the image
        run: echo "IMG=ghcr.io/${GITHUB_REPOSITORY,,}:${GITHUB_REF_NAME#v}" >> "$GITHUB_ENV"
      - name: Build the chart and the wheel
        run: |
          make chart
          .venv/bin/uv build --wheel --build-constraints requirements/build.txt
      - uses: docker/setup-qemu-action@v3
      - uses: docker/setup-buildx-action@v3
      - uses: docker/login-action@v3
        with:
          registry: ghcr.io
          username: ${{ github.actor }}
          password: ${{ github.token }}
      - name: Publish the image
        uses: docker/build-push-action@v6
        with:
          context: .
          platforms: linux/amd64,linux/arm64
          push: true
          tags: ${{ env.IMG }}
          labels: org.opencontainers.image.source=${{ github.server_url }}/${{ github.repository }}
      # Helm uses Docker's login.
      - name: Publish the chart
        run: |
          "$(.venv/bin/python -m hack.tools helm)" push dist/*.tgz "oci://ghcr.io/${GITHUB_REPOSITORY_OWNER,,}/charts"
      - name: Attach the chart and the wheel to a release
        run: gh release create "$GITHUB_REF_NAME" dist/*.tgz dist/*.whl --verify-tag --generate-notes
        env:
          GH_TOKEN: ${{ github.token }}
