# Save as .github/workflows/flavors.yml in a repository laid out like examples/two-regions, and fill in FLAVORCTL_SOURCE.
#
# Create an environment named `cloud` that only the branch main may deploy to, and give it the secret CLOUDS_YAML: a
# clouds.yaml with an admin cloud for each region, named like the region's folder. Do not make that a secret of the
# whole repository: a pull request could edit this file and read it.
#
# The job `cloud` pushes the branches applied/REGION and snapshot/REGION, so no branch rule may keep it from that.
#
# No job passes a flag that lifts a guard. A guarded change needs its `approvals` in the catalog, which the plan prints.
#
# If a catalog includes files from a second checkout, add `--include-root FOLDER` to each command that reads the catalog.
# A job's plan marks what was changed by hand only if you cache the folder that FLAVORCTL_STATE_DIR names.
name: flavors

on:
  pull_request:
  push:
    branches: [main]
  schedule:
    - cron: "17 3 * * *"
  workflow_dispatch:
    inputs:
      region: {description: The region to apply to, type: choice, options: [one, two], required: true}
      only: {description: "The flavors, classes and aggregates to apply: names or globs, with blanks between", required: true}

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

  # Fails if the merge would be refused. It has no credentials either, and reads the snapshot that `cloud` last saved.
  plan:
    if: github.event_name == 'pull_request'
    runs-on: ubuntu-latest
    strategy:
      fail-fast: false
      matrix:
        region: [one, two]
    env:
      REGION: ${{ matrix.region }}
    steps:
      - uses: actions/checkout@v4
        with: {fetch-depth: 0, persist-credentials: false}
      - name: Install flavorctl
        run: |
          python3 -m venv "$RUNNER_TEMP/venv"
          "$RUNNER_TEMP/venv/bin/pip" install "$FLAVORCTL_SOURCE"
          echo "$RUNNER_TEMP/venv/bin" >> "$GITHUB_PATH"
      - run: |
          snapshot="refs/remotes/origin/snapshot/$REGION" applied="refs/remotes/origin/applied/$REGION" prune=()
          if ! git show-ref --quiet --verify "$snapshot"; then
            echo "::warning::There is no snapshot of the region $REGION, so its plan was not checked."
            exit 0
          fi
          git show "$snapshot:snapshot.json" > "$RUNNER_TEMP/snapshot.json"
          if git show-ref --quiet --verify "$applied"; then prune=(--prune-removed "$applied"); fi
          flavorctl plan "regions/$REGION" --strict --snapshot "$RUNNER_TEMP/snapshot.json" "${prune[@]}" \
            --format markdown | tee -a "$GITHUB_STEP_SUMMARY"

  cloud:
    if: github.event_name != 'pull_request'
    needs: lint
    runs-on: ubuntu-latest  # or a runner of your own that reaches the cloud
    environment: cloud
    permissions:
      contents: write  # to move the branches applied/REGION and snapshot/REGION
    strategy:
      fail-fast: false
      matrix:
        region: ${{ fromJSON(inputs.region && format('["{0}"]', inputs.region) || '["one", "two"]') }}
    concurrency:  # none is cancelled half way; flavorctl's lock keeps a manual apply and a merge's apart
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
        run: flavorctl check "regions/$REGION"
      # A part of the catalog is not all of it, so applied/REGION stays where it is.
      - if: github.event_name == 'workflow_dispatch'
        run: |
          read -ra names <<< "$ONLY"
          applied="refs/remotes/origin/applied/$REGION" prune=()
          if git merge-base --is-ancestor "$applied" HEAD 2> /dev/null; then prune=(--prune-removed "$applied"); fi
          flavorctl apply "regions/$REGION" --yes --record "$RUNNER_TEMP/record.json" "${prune[@]}" \
            --only="${names[0]}" -- "${names[@]:1}"
        env: {ONLY: "${{ inputs.only }}"}

      # For the pull requests' plans. A snapshot names the cloud's hosts and projects, so a public repository keeps none.
      - if: ${{ !cancelled() && github.event.repository.private }}
        run: |
          flavorctl snapshot --out "$RUNNER_TEMP/snapshot.json"
          tree=$(printf '100644 blob %s\tsnapshot.json\n' "$(git hash-object -w "$RUNNER_TEMP/snapshot.json")" | git mktree)
          commit=$(git -c user.name=flavorctl -c user.email=flavorctl@localhost commit-tree -m "Snapshot" "$tree")
          git push --force origin "$commit:refs/heads/snapshot/$REGION"

      # For `apply --undo`. Whoever can read the repository can read its artifacts, so a public one keeps no record.
      - if: always() && github.event_name != 'schedule' && github.event.repository.private
        uses: actions/upload-artifact@v4
        with: {name: "record-${{ matrix.region }}", path: "${{ runner.temp }}/record.json"}
