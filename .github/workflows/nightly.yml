name: nightly
on:
  schedule:
    - cron: "17 2 * * *"
  workflow_dispatch:
permissions:
  contents: read
concurrency: nightly

jobs:
  nightly:
    runs-on: ubuntu-latest
    timeout-minutes: 300
    steps:
      - uses: actions/checkout@v4
      - uses: mamba-org/setup-micromamba@v2
      - uses: actions/cache@v4
        with:
          path: ~/.cache/stridefuzz
          key: environment-${{ hashFiles('environment.yml') }}
      # New findings are kept with the inputs, so that each keeps failing until it is accepted or fixed.
      - uses: actions/cache/restore@v4
        with:
          path: |
            corpus/evolving
            corpus/regressions/new
            reports/runs/nightly
          key: corpus-${{ github.run_id }}-${{ github.run_attempt }}
          restore-keys: corpus-
      - name: Replay, sweep and fuzz
        run: |
          baseline=()
          if [[ -e reports/runs/nightly/summary.json ]]; then
            mv reports/runs/nightly reports/runs/baseline
            baseline=(--baseline reports/runs/baseline)
          fi
          ./run nightly --target all --seconds 10800 --out reports/runs/nightly "${baseline[@]}"
      - if: ${{ !cancelled() }}
        run: |
          cat reports/runs/nightly/summary.md >>"$GITHUB_STEP_SUMMARY"
          ./run prune
      - if: ${{ !cancelled() }}
        uses: actions/cache/save@v4
        with:
          path: |
            corpus/evolving
            corpus/regressions/new
            reports/runs/nightly
          key: corpus-${{ github.run_id }}-${{ github.run_attempt }}
      - if: ${{ !cancelled() }}
        uses: actions/upload-artifact@v4
        with:
          name: findings
          path: reports/runs/nightly
