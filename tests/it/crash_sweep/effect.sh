#!/bin/sh
# Names each external effect of the loop, and strikes at the one that the sweep has chosen.
# $SWEEP is a folder, and $SWEEP_TARGET is such as "after git push 2". The blow is to fill the disk
# at $SWEEP_DISK if that is set, and otherwise to kill the loop.

# Sets $effect to the words given and their count. No two processes get the same count.
name_effect() {
    count=1
    set -C
    until true 2>/dev/null >"$SWEEP/effects/$1 $count"; do count=$((count + 1)); done
    set +C
    effect="$1 $count"
}

is_target() { [ "$1 $effect" = "$SWEEP_TARGET" ]; }

# A kill ends the caller too, so that an effect that has not happened never does.
strike() {
    : >"$SWEEP/struck"
    if [ -n "${SWEEP_DISK:-}" ]; then
        cat /dev/zero >>"$SWEEP_DISK/ballast" 2>/dev/null
        return 0
    fi
    until read -r pid <"$SWEEP/pid"; do sleep 0.01; done
    kill -9 "$pid"
    exit 137
}

brink() { if is_target "$1"; then strike; fi; }
