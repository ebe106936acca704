# For .github/workflows of a back end's repository. Replace OWNER, and install the back end's PyTorch for `python` first.
name: stridefuzz
on:
  schedule:
    - cron: "0 3 * * *"
jobs:
  nightly:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v4
      - uses: actions/checkout@v4
        with: { repository: OWNER/stridefuzz, path: stridefuzz }
      - uses: mamba-org/setup-micromamba@v2
      - uses: actions/cache/restore@v4
        with:
          path: |
            conformance/evolving
            conformance/regressions/new
          key: corpus-${{ github.run_id }}-${{ github.run_attempt }}
          restore-keys: corpus-
      - run: >
          stridefuzz/run nightly --python python --load my_backend.py --target compile:mine
          --corpus conformance --out findings
      # actions/cache would save only after a night that passes.
      - if: ${{ !cancelled() }}
        uses: actions/cache/save@v4
        with:
          path: |
            conformance/evolving
            conformance/regressions/new
          key: corpus-${{ github.run_id }}-${{ github.run_attempt }}
      - if: ${{ !cancelled() }}
        uses: actions/upload-artifact@v4
        with: { name: findings, path: findings }
