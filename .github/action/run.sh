#!/usr/bin/env bash
# The action's main step: gives git the token and an identity, runs the loop, and writes the job summary.
set -euo pipefail

refuse() {
  echo "::error title=bmad-dev-loop::$1"
  exit 2
}

[[ -n $LOOP_TOKEN ]] || refuse "The token input is empty. Check the secret's name."
[[ $LOOP_TOKEN_IS_THE_JOBS != true ]] ||
  refuse "CI does not start by itself on what GITHUB_TOKEN pushes. Pass a personal access token or a GitHub App's token."

# The loop keeps these two names from its agents; it would not know to keep back ours.
export GH_TOKEN=$LOOP_TOKEN GH_ENTERPRISE_TOKEN=$LOOP_TOKEN
unset LOOP_TOKEN

# For this step only, so nothing is left on the runner.
git_setting() {
  local index=${GIT_CONFIG_COUNT:-0}
  export "GIT_CONFIG_KEY_$index=$1" "GIT_CONFIG_VALUE_$index=$2" GIT_CONFIG_COUNT=$((index + 1))
}
# An empty value drops those before it, such as the job's token that actions/checkout leaves behind.
git_setting "http.$GITHUB_SERVER_URL/.extraheader" ""
git_setting "credential.$GITHUB_SERVER_URL.helper" ""
# shellcheck disable=SC2016 # git's shell expands it, so the token is in no setting.
git_setting "credential.$GITHUB_SERVER_URL.helper" '!f() { echo username=x-access-token; echo "password=$GH_TOKEN"; }; f'
git config user.name >/dev/null || git_setting user.name "github-actions[bot]"
git config user.email >/dev/null || git_setting user.email "41898282+github-actions[bot]@users.noreply.github.com"

read -ra keys <<<"${LOOP_KEYS//$'\n'/ }"
read -ra args <<<"${LOOP_ARGS//$'\n'/ }"

# The log quotes agents and CI, whose words must not become workflow commands.
resume_commands=$(od -An -N16 -tx1 /dev/urandom | tr -d ' \n')
echo "::stop-commands::$resume_commands"

# A cancelled job signals only this script. The first `wait` ends at the signal, the second with the loop.
bmad-dev-loop --yes ${args[@]+"${args[@]}"} -- ${keys[@]+"${keys[@]}"} &
loop=$!
trap 'kill -TERM "$loop" 2>/dev/null || true' INT TERM
code=0
wait "$loop" || code=$?
if kill -0 "$loop" 2>/dev/null; then wait "$loop" || code=$?; fi

# A HALT before the run began leaves no state to report on.
bmad-dev-loop report >>"$GITHUB_STEP_SUMMARY" 2>/dev/null ||
  echo "No run began. The job's log says why." >>"$GITHUB_STEP_SUMMARY"
echo "::$resume_commands::"

case $code in
0) status=$(bmad-dev-loop status --json | grep -q '"dry_run":true' && echo halted_dry_run || echo "done") ;;
2) status= ;;
*) status=blocked ;;
esac
echo "status=$status" >>"$GITHUB_OUTPUT"
exit "$code"
