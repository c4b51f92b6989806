# Save as .gitlab-ci.yml in a repository laid out like examples/two-regions, fill in FLAVORCTL_SOURCE, and add a nightly
# schedule for the default branch.
#
# Add the file variable OS_CLIENT_CONFIG_FILE: a clouds.yaml with an admin cloud for each region, named like its folder.
# Mark it as protected and scope it to the environments `cloud/*`. Otherwise any merge request could read it.
# Turn off "Expand variable reference" for it too, or GitLab takes a `$` in a password for the start of a variable.
#
# Under "Job token permissions", turn on "Allow Git push requests to the repository", for the branches applied/REGION
# and snapshot/REGION.
#
# No job passes a flag that lifts a guard. A guarded change needs its `approvals` in the catalog, which the plan prints.
#
# If a catalog includes files from a second checkout, add `--include-root FOLDER` to each command that reads the catalog.
# A job's plan marks what was changed by hand only if you cache the folder that FLAVORCTL_STATE_DIR names.
stages: [check, cloud, snapshot]

variables:
  # What pip installs. It stands here because a fork gets none of the project's variables.
  FLAVORCTL_SOURCE: git+https://git.example.org/flavorctl.git@COMMIT
  GIT_DEPTH: "0"  # diff, plan and apply read earlier commits
  ONLY:
    description: "For a manual run: the flavors, classes and aggregates to apply, as names or globs with blanks between"

default:
  image: python:3.12
  before_script:
    - export JOB_TEMP="$(mktemp -d)"
    - trap 'rm -rf "$JOB_TEMP"' EXIT  # `script` runs in this same shell, and `after_script` does not
    - python3 -m venv "$JOB_TEMP/venv"
    - source "$JOB_TEMP/venv/bin/activate"
    - pip install "$FLAVORCTL_SOURCE"

.each-region:
  parallel:
    matrix:
      - REGION: [one, two]

.with-credentials:
  extends: .each-region
  environment: cloud/$REGION
  variables:
    OS_CLOUD: $REGION

lint:
  stage: check
  rules:
    - if: $CI_PIPELINE_SOURCE == "merge_request_event" || $CI_COMMIT_BRANCH == $CI_DEFAULT_BRANCH
  script:
    - flavorctl lint regions/*

# Has no credentials for the cloud, and needs none.
diff:
  extends: .each-region
  stage: check
  rules:
    - if: $CI_PIPELINE_SOURCE == "merge_request_event"
  script:
    # The first variable is set only where the checkout is the merge request merged into its target.
    - base="${CI_MERGE_REQUEST_TARGET_BRANCH_SHA:-$CI_MERGE_REQUEST_DIFF_BASE_SHA}"
    - flavorctl diff "$base:regions/$REGION" "regions/$REGION" --format markdown > diff.md
  artifacts:
    when: always
    paths: [diff.md]

# Fails if the merge would be refused. It has no credentials either, and reads the snapshot that was last saved.
plan:
  extends: .each-region
  stage: check
  rules:
    - if: $CI_PIPELINE_SOURCE == "merge_request_event"
  script:
    - git fetch --quiet --prune origin "+refs/heads/*:refs/remotes/origin/*"
    # The cloud has what was merged since this branch began, and the plan must not take that back.
    - git -c user.name=flavorctl -c user.email=flavorctl@localhost merge --no-edit "refs/remotes/origin/$CI_DEFAULT_BRANCH"
    - |
      snapshot="refs/remotes/origin/snapshot/$REGION" applied="refs/remotes/origin/applied/$REGION" prune=()
      if ! git show-ref --quiet --verify "$snapshot"; then
        echo "There is no snapshot of the region $REGION, so its plan was not checked."
        exit 75
      fi
      git show "$snapshot:snapshot.json" > "$JOB_TEMP/snapshot.json"
      if git show-ref --quiet --verify "$applied"; then prune=(--prune-removed "$applied"); fi
      flavorctl plan "regions/$REGION" --strict --snapshot "$JOB_TEMP/snapshot.json" "${prune[@]}"
  allow_failure:
    exit_codes: [75]  # shown as a warning

apply:
  extends: .with-credentials
  stage: cloud
  resource_group: flavorctl-$REGION  # one apply at a time
  rules:
    - if: $CI_PIPELINE_SOURCE == "push" && $CI_COMMIT_BRANCH == $CI_DEFAULT_BRANCH
  script:
    # Jobs take their turn in any order, and an old one can be run again. So each takes the head of the branch, and not
    # the commit that started it, which could undo a later merge.
    - git fetch --quiet --prune origin "+refs/heads/*:refs/remotes/origin/*"
    - git checkout --detach "refs/remotes/origin/$CI_DEFAULT_BRANCH"
    # The branch applied/REGION marks the last commit that was applied in full, and what has left the catalog since is
    # deleted. The commit before the push would not do, as the job for that one may have failed or been skipped.
    - |
      applied="refs/remotes/origin/applied/$REGION" prune=()
      if git show-ref --quiet --verify "$applied"; then
        if ! git merge-base --is-ancestor "$applied" HEAD; then
          echo "The branch applied/$REGION is not in this history. Delete it to apply without pruning."
          exit 1
        fi
        prune=(--prune-removed "$applied")
      fi
      flavorctl apply "regions/$REGION" --yes --record record.json "${prune[@]}"
      git push origin "HEAD:refs/heads/applied/$REGION"
  artifacts:
    when: always
    access: developer
    paths: [record.json]  # for `apply --undo`

# Run a pipeline by hand with ONLY set, and start this job for the region that is meant.
apply-only:
  extends: .with-credentials
  stage: cloud
  resource_group: flavorctl-$REGION
  rules:
    - if: $CI_PIPELINE_SOURCE == "web" && $CI_COMMIT_BRANCH == $CI_DEFAULT_BRANCH && $ONLY
      when: manual
      allow_failure: true  # so that the pipeline does not wait for the other regions
  script:
    - git fetch --quiet --prune origin "+refs/heads/*:refs/remotes/origin/*"
    - git checkout --detach "refs/remotes/origin/$CI_DEFAULT_BRANCH"
    # A part of the catalog is not all of it, so applied/REGION stays where it is.
    - |
      read -ra names <<< "$ONLY"
      applied="refs/remotes/origin/applied/$REGION" prune=()
      if git merge-base --is-ancestor "$applied" HEAD 2> /dev/null; then prune=(--prune-removed "$applied"); fi
      flavorctl apply "regions/$REGION" --yes --record record.json "${prune[@]}" --only="${names[0]}" -- "${names[@]:1}"
  artifacts:
    when: always
    access: developer
    paths: [record.json]

check:
  extends: .with-credentials
  stage: cloud
  rules:
    - if: $CI_PIPELINE_SOURCE == "schedule" && $CI_COMMIT_BRANCH == $CI_DEFAULT_BRANCH
  script:
    - flavorctl check "regions/$REGION"

# For the merge requests' plans. A snapshot names the cloud's hosts and projects, so only a private project keeps one.
snapshot:
  extends: .with-credentials
  stage: snapshot
  rules:
    - if: $CI_PIPELINE_SOURCE =~ /^(push|schedule)$/ && $CI_COMMIT_BRANCH == $CI_DEFAULT_BRANCH && $CI_PROJECT_VISIBILITY == "private"
      when: always
  script:
    - |
      flavorctl snapshot --out "$JOB_TEMP/snapshot.json"
      tree=$(printf '100644 blob %s\tsnapshot.json\n' "$(git hash-object -w "$JOB_TEMP/snapshot.json")" | git mktree)
      commit=$(git -c user.name=flavorctl -c user.email=flavorctl@localhost commit-tree -m "Snapshot" "$tree")
      git push --force origin "$commit:refs/heads/snapshot/$REGION"
