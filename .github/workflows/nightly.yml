name: nightly
on:
  schedule:
    - cron: "17 2 * * *"
  workflow_dispatch:
permissions:
  contents: read
concurrency: nightly

jobs:
  # Red only if the newest PyTorch gets something wrong that the pinned one does not.
  gate:
    runs-on: ubuntu-latest
    timeout-minutes: 180
    steps:
      - uses: actions/checkout@v4
      - uses: mamba-org/setup-micromamba@v2
      - uses: actions/cache/restore@v4
        with:
          path: ~/.cache/stridefuzz
          key: nightly-environment-${{ hashFiles('environment.yml') }}
      - run: ./run --version
      - name: Install the newest PyTorch
        run: |
          python3 -m venv "$RUNNER_TEMP/newest"
          "$RUNNER_TEMP/newest/bin/pip" install --no-cache-dir torch numpy expecttest
      # In a checkout, the pinned PyTorch is the baseline of any other Python.
      - name: Replay, sweep and fuzz
        timeout-minutes: 150
        run: ./run nightly --python "$RUNNER_TEMP/newest" --target all --seconds 5400 --out reports/runs/gate
      - if: ${{ !cancelled() }}
        run: head -c 1000000 reports/runs/gate/summary.md >>"$GITHUB_STEP_SUMMARY" # it takes at most 1 MiB
      - if: ${{ !cancelled() }}
        uses: actions/upload-artifact@v4
        with:
          name: regressions
          path: reports/runs/gate

  # Publishes what is wrong in the pinned PyTorch. A finding does not turn it red.
  hunt:
    runs-on: ubuntu-latest
    timeout-minutes: 300
    steps:
      - uses: actions/checkout@v4
      - uses: mamba-org/setup-micromamba@v2
      - uses: actions/cache@v4
        with:
          path: ~/.cache/stridefuzz
          key: nightly-environment-${{ hashFiles('environment.yml') }}
      - run: ./run --version
      # actions/cache saves only after a job that has passed, and a night that was cut short has inputs to keep too.
      - uses: actions/cache/restore@v4
        with:
          path: |
            corpus/evolving
            corpus/regressions/new
            reports/runs/earlier
          key: corpus-${{ github.run_id }}-${{ github.run_attempt }}
          restore-keys: corpus-
      # A step that runs out of time fails and leaves time for the others. A job that does is cancelled.
      - name: Replay, sweep and fuzz
        timeout-minutes: 270
        run: |
          earlier=()
          if [[ -e reports/runs/earlier/summary.json ]]; then
            earlier=(--baseline reports/runs/earlier)
          fi
          ./run nightly --target all --seconds 10800 --out reports/runs/hunt "${earlier[@]}" || (($? == 1))
          # Exit code 1 stands for a new finding, even if some of the work was not done.
          jq --exit-status '.troubles == []' reports/runs/hunt/summary.json
      - name: Keep this run for the next night
        if: ${{ !cancelled() }}
        run: |
          if [[ -e reports/runs/hunt/summary.json ]]; then
            rm -rf reports/runs/earlier
            cp -r reports/runs/hunt reports/runs/earlier
            head -c 1000000 reports/runs/hunt/summary.md >>"$GITHUB_STEP_SUMMARY"
          fi
          ./run prune
      - if: ${{ !cancelled() }}
        uses: actions/cache/save@v4
        with:
          path: |
            corpus/evolving
            corpus/regressions/new
            reports/runs/earlier
          key: corpus-${{ github.run_id }}-${{ github.run_attempt }}
      - if: ${{ !cancelled() }}
        uses: actions/upload-artifact@v4
        with:
          name: findings
          path: |
            reports/runs/hunt
            corpus/regressions/new
