#!/bin/sh
# The agent's rule for every call. It follows effect.sh. Story 4-1 needs a review fix and a CI fix.
# shellcheck disable=SC2154 # the scripted agent sets $call

name_effect "agent $DEV_LOOP_ROLE of $DEV_LOOP_STORY"
brink before
# As any real agent would, it fails on a disk that takes nothing more.
echo probe >"$DEV_LOOP_RESULT.probe" || exit 1
rm "$DEV_LOOP_RESULT.probe"
if [ "$call" = "review 4-1" ] && ! grep -q review-fix code-4-1.txt; then
    finding high "A flaw"
else
    usual
fi
echo "$call" >>"$SWEEP/finished"
brink after
