#!/bin/sh
# The agent's rule for every call. It follows effect.sh. Story 4-1 needs a review fix and a CI fix.
# shellcheck disable=SC2154 # the scripted agent sets $call

name_effect "agent $DEV_LOOP_ROLE of $DEV_LOOP_STORY"
brink before
if [ "$call" = "review 4-1" ] && ! grep -q review-fix code-4-1.txt; then
    finding high "A flaw"
else
    usual
fi
# A full disk may have taken nothing.
[ -s "$DEV_LOOP_RESULT" ] || exit 1
echo "$call" >>"$SWEEP/finished"
brink after
