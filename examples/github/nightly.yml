# A nightly run on a self-hosted runner with an AMD GPU, which has outlast and the tests' Python.
# Copy it to .github/workflows, and give the runner the label amd-gpu.
name: GPU tests
on:
  schedule:
    - cron: "0 2 * * *"
  workflow_dispatch:

permissions:
  contents: read

jobs:
  test:
    runs-on: [self-hosted, linux, amd-gpu]
    concurrency: amd-gpu
    timeout-minutes: 720
    env:
      PYTHON: /opt/venv/bin/python
      TESTS: test/inductor
      POLICY: pytorch
    steps:
      - uses: actions/checkout@v4

      # Outside the workspace, which each checkout cleans. "Re-run jobs" keeps the run's ID, so the
      # run resumes at the exact test after a cancellation or a reboot.
      - name: Choose the run folder
        run: echo "RUN=$HOME/outlast-runs/$GITHUB_RUN_ID" >> "$GITHUB_ENV"

      # With exec, the signal that cancels the job reaches outlast. --num-gpus refuses a runner that
      # has lost its GPU, where the tests would otherwise run on the CPU.
      - name: Run the tests
        run: >
          exec outlast run "$TESTS" --python "$PYTHON" --policy "$POLICY" --num-gpus 1
          --out "$RUN" --resume

      - name: Report
        if: always()
        run: |
          outlast report "$RUN" --format md >> "$GITHUB_STEP_SUMMARY"
          mkdir -p outlast-report
          outlast report "$RUN" --format html > outlast-report/report.html
          outlast report "$RUN" --format junit > outlast-report/junit.xml

      - name: Pack the failures for engineering
        if: failure()
        run: outlast bundle "$RUN" --out outlast-report/repro.tar.zst

      - uses: actions/upload-artifact@v4
        if: always()
        with:
          name: outlast-report-${{ github.run_attempt }}
          path: outlast-report
