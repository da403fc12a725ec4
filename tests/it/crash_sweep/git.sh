#!/bin/sh
# Stands in for git on the loop's PATH, and makes an effect of each command that writes.
# It follows effect.sh, and $SWEEP_GIT is the real git.

subcommand() {
    while [ "$1" = -c ]; do shift 2; done
    command=$1
    first=$2
}
subcommand "$@"

case "$command $first" in
"hash-object -w" | "config --local" | "symbolic-ref HEAD") ;;
cat-file* | check-* | config* | diff* | for-each-ref* | hash-object* | log* | ls-* | merge-base* | \
    remote* | rev-* | status* | symbolic-ref* | version*)
    exec "$SWEEP_GIT" "$@"
    ;;
esac

name_effect "git $command"
if is_target before && [ -f .git ] && [ -z "${SWEEP_DISK:-}" ]; then
    # In the loop's own worktrees, also leave the lock that a power cut would.
    : >"$("$SWEEP_GIT" rev-parse --git-path index.lock)"
fi
brink before
is_target after || exec "$SWEEP_GIT" "$@"
"$SWEEP_GIT" "$@"
code=$?
strike
exit $code
