# A nightly run and a weekly audit on a self-hosted runner with an AMD GPU, which has outlast and
# the tests' Python. Copy it to .github/workflows, and give the runner the label amd-gpu.
# Write the GPU's policy once, and commit it: outlast policy learn RUN > ci/gfx1250.lua
name: GPU tests
on:
  schedule:
    - cron: "0 2 * * *"
    - cron: "0 15 * * 6"
  workflow_dispatch:

permissions:
  contents: read

env:
  PYTHON: /opt/venv/bin/python
  TESTS: test/inductor
  POLICY: pytorch
  KNOWN: ci/gfx1250.lua

jobs:
  test:
    if: github.event.schedule != '0 15 * * 6'
    runs-on: [self-hosted, linux, amd-gpu]
    concurrency: amd-gpu
    timeout-minutes: 720
    steps:
      - uses: actions/checkout@v4

      # Outside the workspace, which each checkout cleans. "Re-run jobs" keeps the run's ID, so the
      # run resumes at the exact test after a cancellation or a reboot.
      - name: Choose the folders
        run: |
          echo "RUN=$HOME/outlast/runs/$GITHUB_RUN_ID" >> "$GITHUB_ENV"
          echo "WHY=$HOME/outlast/explanations/$GITHUB_RUN_ID" >> "$GITHUB_ENV"
          mkdir -p outlast-report

      # With exec, the signal that cancels the job reaches outlast. --num-gpus refuses a runner that
      # has lost its GPU, where the tests would otherwise run on the CPU.
      - name: Run the tests, and fail on what is not known
        run: >
          exec outlast run "$TESTS" --python "$PYTHON" --policy "$POLICY" --policy "$KNOWN"
          --allow-known --num-gpus 1 --out "$RUN" --resume

      - name: Report, with the last 90 nights and the changes that the policy needs
        if: always()
        run: |
          outlast report "$RUN" --format md >> "$GITHUB_STEP_SUMMARY"
          outlast report "$RUN" --format html > outlast-report/report.html
          outlast report "$RUN" --format junit > outlast-report/junit.xml
          nights=("$HOME"/outlast/runs/*)
          nights=("${nights[@]:${#nights[@]} > 90 ? -90 : 0}")
          outlast history "${nights[@]}" --format html > outlast-report/history.html
          outlast policy learn "${nights[@]}" --policy "$POLICY" --policy "$KNOWN" \
            > outlast-report/policy-changes.lua

      # Exit status 4 means that no test has failed in a new way, as when tests were only missed.
      - name: Explain the new causes, and pack them for engineering
        if: failure()
        run: |
          outlast explain "$RUN" --only not-known --budget 7200 --out "$WHY" --resume --format md \
            > outlast-report/new-causes.md || [ $? = 4 ]
          if [ -d "$WHY" ]; then
            outlast bundle "$RUN" "$WHY" --only not-known --out outlast-report/repro.tar.zst
          else
            outlast bundle "$RUN" --out outlast-report/repro.tar.zst
          fi

      - uses: actions/upload-artifact@v4
        if: always()
        with:
          name: outlast-report-${{ github.run_attempt }}
          path: outlast-report

  audit:
    if: github.event.schedule == '0 15 * * 6'
    runs-on: [self-hosted, linux, amd-gpu]
    concurrency: amd-gpu
    timeout-minutes: 600
    steps:
      - uses: actions/checkout@v4

      - name: Find the exclusions, known issues and skips that can be removed
        run: >
          exec outlast audit "$TESTS" --python "$PYTHON" --policy "$POLICY" --policy "$KNOWN"
          --num-gpus 1 --out "$HOME/outlast/audits/$GITHUB_RUN_ID" --resume

      - name: Report
        if: always()
        run: outlast report "$HOME/outlast/audits/$GITHUB_RUN_ID" --format md >> "$GITHUB_STEP_SUMMARY"
