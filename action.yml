name: vpa-index
description: Says what a pull request would break for VerticalPodAutoscalers
inputs:
  path:
    description: The folder to check
    default: .
  base-ref:
    description: The revision before the change. By default it is what the pull request goes into, or what a push replaces
    default: ""
  fail-on:
    description: What fails besides an error, from warning and unknown, with a comma between them
    default: error
  args:
    description: More flags for vpa-index, split at spaces
    default: ""
runs:
  using: composite
  steps:
    - shell: bash
      env:
        ACTION_REPOSITORY: ${{ github.action_repository }}
        ACTION_REF: ${{ github.action_ref }}
      run: '"$GITHUB_ACTION_PATH/deploy/action/install"'
    - shell: bash
      env:
        FOLDER: ${{ inputs.path }}
        BASE_REF: ${{ inputs.base-ref }}
        EVENT_BASE: ${{ github.event.pull_request.base.sha || github.event.merge_group.base_sha || github.event.before }}
        FAIL_ON: ${{ inputs.fail-on }}
        FLAGS: ${{ inputs.args }}
      run: '"$GITHUB_ACTION_PATH/deploy/action/check"'
