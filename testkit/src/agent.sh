#!/bin/sh
# A scripted `command` agent. It logs each call, then does what the test's rules say for it, or else
# what a good agent would. Rules see the call as "ROLE STORY N", where N counts that role's calls.

kit=$1
call="$DEV_LOOP_ROLE $DEV_LOOP_STORY"
n=1
while [ -e "$kit/prompts/$call $n" ]; do n=$((n + 1)); done
cat >"$kit/prompts/$call $n"
echo "$call" >>"$kit/calls"

answer() { printf '%s\n' "$1" >"$DEV_LOOP_RESULT"; }
finish() { answer "{\"status\": \"done\", \"summary\": \"$1\", \"cause\": \"A bad value\", \"fix\": \"$1\"}"; }
blocked() { answer "{\"status\": \"blocked\", \"summary\": \"$1\"}"; }
approve() { answer '{"summary": "Meets the criteria.", "findings": []}'; }
finding() {
    answer "{\"summary\": \"See the finding.\", \"findings\": [{\"severity\": \"$1\", \"title\": \"$2\", \"detail\": \"In detail.\"}]}"
}

# Tells the test that this point is reached, and waits for something that it or another agent signals.
signal() { : >"$kit/signals/$1"; }
await() { until [ -e "$kit/signals/$1" ]; do sleep 0.01; done; }

usual() {
    case $DEV_LOOP_ROLE in
    review) approve ;;
    instruction) finish "Followed it." ;;
    story)
        printf '# Story\n\nStatus: ready-for-dev\n' >"$DEV_LOOP_STORY_FILE"
        finish "Wrote the story."
        ;;
    *)
        echo "$DEV_LOOP_ROLE $n" >>"code-$DEV_LOOP_STORY.txt"
        finish "Did $call."
        ;;
    esac
}

# shellcheck source=/dev/null
. "$kit/rules.sh"
