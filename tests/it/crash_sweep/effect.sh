#!/bin/sh
# Names each external effect of the loop, and kills the loop at the one that the sweep has chosen.
# $SWEEP is a folder, and $SWEEP_TARGET is such as "after git push 2".

# Sets $effect to the words given and their count. No two processes get the same count.
name_effect() {
    count=1
    set -C
    until true 2>/dev/null >"$SWEEP/effects/$1 $count"; do count=$((count + 1)); done
    set +C
    effect="$1 $count"
}

is_target() { [ "$1 $effect" = "$SWEEP_TARGET" ]; }

# Ends the caller too, so that an effect that has not happened never does.
crash() {
    until read -r pid <"$SWEEP/pid"; do sleep 0.01; done
    kill -9 "$pid"
    exit 137
}

brink() { if is_target "$1"; then crash; fi; }
