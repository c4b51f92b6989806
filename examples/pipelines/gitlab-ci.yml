# Save as .gitlab-ci.yml in a repository laid out like examples/two-regions, fill in FLAVORCTL_SOURCE, and add a nightly
# schedule for the default branch.
#
# Add the file variable OS_CLIENT_CONFIG_FILE: a clouds.yaml with an admin cloud for each region, named like its folder.
# Mark it as protected and scope it to the environments `cloud/*`. Otherwise any merge request could read it.
# Turn off "Expand variable reference" for it too, or GitLab takes a `$` in a password for the start of a variable.
#
# Under "Job token permissions", turn on "Allow Git push requests to the repository", for the branches applied/REGION.
stages: [check, cloud]

variables:
  # What pip installs. It stands here because a fork gets none of the project's variables.
  FLAVORCTL_SOURCE: git+https://git.example.org/flavorctl.git@COMMIT
  GIT_DEPTH: "0"  # diff and apply read earlier commits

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

drift:
  extends: .with-credentials
  stage: cloud
  rules:
    - if: $CI_PIPELINE_SOURCE == "schedule" && $CI_COMMIT_BRANCH == $CI_DEFAULT_BRANCH
  script:
    - flavorctl plan "regions/$REGION" --check
