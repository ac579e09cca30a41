# The serving suite against the official TF Serving image, through the files in serving/.
name: serving

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  tf-serving:
    runs-on: ubuntu-latest
    timeout-minutes: 15
    strategy:
      fail-fast: false
      matrix:
        batching: ["", "on"]
    env:
      BATCHING: ${{ matrix.batching }}
      SERVED: ${{ github.workspace }}/served
      TFBIVAE_SERVED: ${{ github.workspace }}/served
      TFBIVAE_SERVER: 127.0.0.1:8500
      TFBIVAE_REST: 127.0.0.1:8501
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.12"
          cache: pip
      - run: pip install -e ".[dev]"
      - name: Start TF Serving
        run: |
          mkdir "$SERVED"
          docker compose -f serving/compose.yaml up --build --detach
      - run: pytest tests/export
      - if: failure()
        run: docker compose -f serving/compose.yaml logs
