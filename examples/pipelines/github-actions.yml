# Save as .github/workflows/flavors.yml in a repository laid out like examples/two-regions, and fill in FLAVORCTL_SOURCE.
#
# Create an environment named `cloud` that only the branch main may deploy to, and give it the secret CLOUDS_YAML: a
# clouds.yaml with an admin cloud for each region, named like the region's folder. Do not make that a secret of the
# whole repository: a pull request could edit this file and read it.
name: flavors

on:
  pull_request:
  push:
    branches: [main]
  schedule:
    - cron: "17 3 * * *"

permissions:
  contents: read

env:
  # What pip installs. It stands here because a pull request from a fork gets no repository variables.
  FLAVORCTL_SOURCE: git+https://git.example.org/flavorctl.git@COMMIT

defaults:
  run:
    shell: bash

jobs:
  lint:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v4
        with: {persist-credentials: false}
      - name: Install flavorctl
        run: |
          python3 -m venv "$RUNNER_TEMP/venv"
          "$RUNNER_TEMP/venv/bin/pip" install "$FLAVORCTL_SOURCE"
          echo "$RUNNER_TEMP/venv/bin" >> "$GITHUB_PATH"
      - run: flavorctl lint regions/* --format github

  # Has no credentials for the cloud. It plans on the snapshot that the job `cloud` saved last.
  plan:
    if: github.event_name == 'pull_request'
    runs-on: ubuntu-latest  # never a runner that also applies
    permissions:
      actions: read
      contents: read
      pull-requests: write
    strategy:
      fail-fast: false
      matrix:
        region: [one, two]
    env:
      REGION: ${{ matrix.region }}
    steps:
      - uses: actions/checkout@v4
        with: {persist-credentials: false}
      - name: Install flavorctl
        run: |
          python3 -m venv "$RUNNER_TEMP/venv"
          "$RUNNER_TEMP/venv/bin/pip" install "$FLAVORCTL_SOURCE"
          echo "$RUNNER_TEMP/venv/bin" >> "$GITHUB_PATH"
      - name: Find the newest snapshot
        id: snapshot
        # A fork can have a branch named main too, and its artifacts do not count.
        run: |
          run=$(gh api "repos/$GITHUB_REPOSITORY/actions/artifacts?name=snapshot-$REGION" --jq '
            [.artifacts[] | select(.expired | not) | .workflow_run
              | select(.head_branch == "main" and .head_repository_id == .repository_id) | .id] | max // empty')
          echo "run=$run" >> "$GITHUB_OUTPUT"
          test -n "$run" || echo "::warning::There is no snapshot of the region $REGION, so no plan was made."
        env: {GH_TOKEN: "${{ github.token }}"}
      - if: steps.snapshot.outputs.run
        uses: actions/download-artifact@v4
        with:
          name: snapshot-${{ matrix.region }}
          path: ${{ runner.temp }}
          run-id: ${{ steps.snapshot.outputs.run }}
          github-token: ${{ github.token }}
      - if: steps.snapshot.outputs.run
        run: |
          flavorctl plan "regions/$REGION" --snapshot "$RUNNER_TEMP/snapshot.json" --format markdown |
            tee "$RUNNER_TEMP/plan.md" >> "$GITHUB_STEP_SUMMARY"
      # A plan with errors is the one most worth reading. A fork's token cannot comment, so its plan is in the summary.
      - name: Post the plan
        if: ${{ !cancelled() && github.event.pull_request.head.repo.full_name == github.repository }}
        run: test ! -s "$RUNNER_TEMP/plan.md" || gh pr comment "$NUMBER" --body-file "$RUNNER_TEMP/plan.md"
        env: {GH_TOKEN: "${{ github.token }}", NUMBER: "${{ github.event.number }}"}

  cloud:
    if: github.event_name != 'pull_request'
    needs: lint
    runs-on: ubuntu-latest  # or a runner of your own that reaches the cloud
    environment: cloud
    strategy:
      fail-fast: false
      matrix:
        region: [one, two]
    concurrency:  # one apply at a time, and none is cancelled half way
      group: ${{ matrix.region }}-${{ github.event_name }}
      cancel-in-progress: false
    env:
      REGION: ${{ matrix.region }}
      OS_CLOUD: ${{ matrix.region }}
    steps:
      # Jobs take their turn in any order, and an old one can be run again. So each takes the head of main, and not the
      # commit that started it, which could undo a later merge.
      - uses: actions/checkout@v4
        with: {ref: main, persist-credentials: false}
      - name: Install flavorctl
        run: |
          python3 -m venv "$RUNNER_TEMP/venv"
          "$RUNNER_TEMP/venv/bin/pip" install "$FLAVORCTL_SOURCE"
          echo "$RUNNER_TEMP/venv/bin" >> "$GITHUB_PATH"
      # The runner empties its temporary folder when the job ends.
      - run: |
          (umask 077 && printenv CLOUDS_YAML > "$RUNNER_TEMP/clouds.yaml")
          echo "OS_CLIENT_CONFIG_FILE=$RUNNER_TEMP/clouds.yaml" >> "$GITHUB_ENV"
        env: {CLOUDS_YAML: "${{ secrets.CLOUDS_YAML }}"}

      - if: github.event_name == 'push'
        run: flavorctl apply "regions/$REGION" --yes --record "$RUNNER_TEMP/record.json"
      - if: github.event_name == 'schedule'
        run: flavorctl plan "regions/$REGION" --check

      # Whoever can read the repository can read its artifacts, so a public one keeps neither of these.
      - if: always() && github.event_name == 'push' && github.event.repository.private
        uses: actions/upload-artifact@v4
        with: {name: "record-${{ matrix.region }}", path: "${{ runner.temp }}/record.json"}
      - if: ${{ !cancelled() && github.event.repository.private }}
        id: snapshot
        run: flavorctl snapshot --out "$RUNNER_TEMP/snapshot.json"
      - if: ${{ !cancelled() && steps.snapshot.outcome == 'success' }}
        uses: actions/upload-artifact@v4
        with:
          name: snapshot-${{ matrix.region }}
          path: ${{ runner.temp }}/snapshot.json
          retention-days: 7
          overwrite: true
