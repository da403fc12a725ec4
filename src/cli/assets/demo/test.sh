#!/bin/sh
# The project's CI: each script in tests/ must pass, and the help must list each command.
scratch=${TMPDIR:-/tmp}/todo-tests.$$
mkdir "$scratch" || exit
trap 'rm -r "$scratch"' EXIT
status=0

for test in tests/*.sh; do
  [ -f "$test" ] || continue
  if TODO_FILE="$scratch/$(basename "$test").txt" sh -e "$test"; then
    echo "ok      $test"
  else
    echo "FAILED  $test"
    status=1
  fi
done

for command in commands/*.sh; do
  [ -f "$command" ] || continue
  name=$(basename "$command" .sh)
  if ! grep -q "^  $name " usage.txt; then
    echo "FAILED  usage.txt does not list the command '$name'"
    status=1
  fi
done
exit $status
