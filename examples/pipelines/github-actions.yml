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

  # Has no credentials for the cloud, and needs none.
  diff:
    if: github.event_name == 'pull_request'
    runs-on: ubuntu-latest  # never a runner that also applies
    permissions:
      contents: read
      pull-requests: write
    strategy:
      fail-fast: false
      matrix:
        region: [one, two]
    env:
      REGION: ${{ matrix.region }}
    steps:
      # The checkout is the pull request merged into its base, so its first parent is the base.
      - uses: actions/checkout@v4
        with: {fetch-depth: 2, persist-credentials: false}
      - name: Install flavorctl
        run: |
          python3 -m venv "$RUNNER_TEMP/venv"
          "$RUNNER_TEMP/venv/bin/pip" install "$FLAVORCTL_SOURCE"
          echo "$RUNNER_TEMP/venv/bin" >> "$GITHUB_PATH"
      - run: |
          flavorctl diff "HEAD^1:regions/$REGION" "regions/$REGION" --format markdown |
            tee "$RUNNER_TEMP/diff.md" >> "$GITHUB_STEP_SUMMARY"
      # A result with errors is the one most worth reading. A fork's token cannot comment, so it gets only the summary.
      - name: Post the changes
        if: ${{ !cancelled() && github.event.pull_request.head.repo.full_name == github.repository }}
        run: test ! -s "$RUNNER_TEMP/diff.md" || gh pr comment "$NUMBER" --body-file "$RUNNER_TEMP/diff.md"
        env: {GH_TOKEN: "${{ github.token }}", NUMBER: "${{ github.event.number }}"}

  cloud:
    if: github.event_name != 'pull_request'
    needs: lint
    runs-on: ubuntu-latest  # or a runner of your own that reaches the cloud
    environment: cloud
    permissions:
      contents: write  # to move the branch applied/REGION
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
        with: {ref: main, fetch-depth: 0}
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

      # The branch applied/REGION marks the last commit that was applied in full, and what has left the catalog since is
      # deleted. The commit before the push would not do, as the job for that one may have failed or been skipped.
      - if: github.event_name == 'push'
        run: |
          applied="refs/remotes/origin/applied/$REGION" prune=()
          if git show-ref --quiet --verify "$applied"; then
            if ! git merge-base --is-ancestor "$applied" HEAD; then
              echo "The branch applied/$REGION is not in this history. Delete it to apply without pruning."
              exit 1
            fi
            prune=(--prune-removed "$applied")
          fi
          flavorctl apply "regions/$REGION" --yes --record "$RUNNER_TEMP/record.json" "${prune[@]}"
          git push origin "HEAD:refs/heads/applied/$REGION"
      - if: github.event_name == 'schedule'
        run: flavorctl plan "regions/$REGION" --check

      # For `apply --undo`. Whoever can read the repository can read its artifacts, so a public one keeps no record.
      - if: always() && github.event_name == 'push' && github.event.repository.private
        uses: actions/upload-artifact@v4
        with: {name: "record-${{ matrix.region }}", path: "${{ runner.temp }}/record.json"}
