name: BMAD dev loop
description: Takes BMAD stories through dev, review, pull request, CI and merge, unattended
branding:
  icon: repeat
  color: green

inputs:
  keys:
    description: The stories to deliver, separated by spaces or commas, such as `epic-4` or `4-1 4-2`
    required: true
  token:
    description: >-
      A personal access token or a GitHub App's token. The job's own GITHUB_TOKEN is refused, because CI does not
      start by itself on what that token pushes.
    required: true
  args:
    description: More options, separated by spaces, such as `--jobs 2 --include-backlog`
    default: ""
  working-directory:
    description: The BMAD project's folder
    default: .

outputs:
  status:
    description: "`done`, `blocked` or `halted_dry_run`; empty if the run was refused"
    value: ${{ steps.run.outputs.status }}

runs:
  using: composite
  steps:
    - name: Build bmad-dev-loop
      shell: bash
      working-directory: ${{ github.action_path }}
      run: |
        if ! command -v bmad-dev-loop; then
          rustup toolchain install stable --profile minimal --no-self-update
          cargo +stable install --locked --path . --root "$RUNNER_TEMP/bmad-dev-loop"
          echo "$RUNNER_TEMP/bmad-dev-loop/bin" >>"$GITHUB_PATH"
        fi

    # Inputs travel as variables: an expression inside `run` would be read as code.
    - name: Deliver the stories
      id: run
      shell: bash
      working-directory: ${{ inputs.working-directory }}
      env:
        LOOP_KEYS: ${{ inputs.keys }}
        LOOP_ARGS: ${{ inputs.args }}
        LOOP_TOKEN: ${{ inputs.token }}
        LOOP_TOKEN_IS_THE_JOBS: ${{ inputs.token == github.token }}
      run: exec bash "$GITHUB_ACTION_PATH/.github/action/run.sh"
