# Save as .gitlab-ci.yml in a repository laid out like examples/two-regions, fill in FLAVORCTL_SOURCE, and add a nightly
# schedule for the default branch.
#
# Add the file variable OS_CLIENT_CONFIG_FILE: a clouds.yaml with an admin cloud for each region, named like its folder.
# Mark it as protected and scope it to the environments `cloud/*`. Otherwise any merge request could read it.
# GitLab withholds a protected variable from merge requests, so their plan is made on a snapshot. Turn off "Expand
# variable reference" for it too, or GitLab takes a `$` in a password for the start of a variable.
stages: [check, cloud, snapshot]

variables:
  # What pip installs. It stands here because a fork gets none of the project's variables.
  FLAVORCTL_SOURCE: git+https://git.example.org/flavorctl.git@COMMIT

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

# Has no credentials for the cloud. It plans on the snapshot that the job `snapshot` saved last.
plan:
  extends: .each-region
  stage: check
  rules:
    - if: $CI_PIPELINE_SOURCE == "merge_request_event"
  script:
    - |
      status=$(curl --silent --show-error --location --header "JOB-TOKEN: $CI_JOB_TOKEN" \
        --write-out '%{http_code}' --output "$JOB_TEMP/snapshot.json" \
        "$CI_API_V4_URL/projects/$CI_MERGE_REQUEST_PROJECT_ID/packages/generic/snapshot/latest/$REGION.json")
      if [ "$status" != 200 ]; then
        echo "No plan was made: the request for the snapshot of $REGION was answered with $status."
        exit 75
      fi
    - flavorctl plan "regions/$REGION" --snapshot "$JOB_TEMP/snapshot.json" --format markdown > plan.md
  allow_failure:
    exit_codes: 75  # there is no snapshot yet, or this is a fork that may not read it
  artifacts:
    when: always
    paths: [plan.md]

apply:
  extends: .with-credentials
  stage: cloud
  resource_group: flavorctl-$REGION  # one apply at a time
  rules:
    - if: $CI_PIPELINE_SOURCE == "push" && $CI_COMMIT_BRANCH == $CI_DEFAULT_BRANCH
  script:
    # Jobs take their turn in any order, and an old one can be run again. So each takes the head of the branch, and not
    # the commit that started it, which could undo a later merge.
    - git fetch --quiet origin "refs/heads/$CI_DEFAULT_BRANCH"
    - git checkout --detach FETCH_HEAD
    - flavorctl apply "regions/$REGION" --yes --record record.json
  artifacts:
    when: always
    access: developer
    paths: [record.json]

drift:
  extends: .with-credentials
  stage: cloud
  rules:
    - if: $CI_PIPELINE_SOURCE == "schedule" && $CI_COMMIT_BRANCH == $CI_DEFAULT_BRANCH
  script:
    - flavorctl plan "regions/$REGION" --check

# Whoever can read the project can read its packages, so only a private one keeps a snapshot.
snapshot:
  extends: .with-credentials
  stage: snapshot
  dependencies: []
  rules:
    - if: $CI_COMMIT_BRANCH == $CI_DEFAULT_BRANCH && $CI_PROJECT_VISIBILITY == "private"
      when: always
  script:
    - flavorctl snapshot --out "$JOB_TEMP/snapshot.json"
    - |
      curl --silent --show-error --fail --header "JOB-TOKEN: $CI_JOB_TOKEN" --upload-file "$JOB_TEMP/snapshot.json" \
        "$CI_API_V4_URL/projects/$CI_PROJECT_ID/packages/generic/snapshot/latest/$REGION.json"
