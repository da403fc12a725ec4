#!/bin/sh
# The demo's agent. No model runs: it replays prepared edits, two of them with a mistake.
# It is also a whole example of the `command` agent: a prompt on stdin, a result in a file.
set -eu
cat >/dev/null

step() { echo "replay: $1" && sleep 0.3; }
write() { step "writing $1" && mkdir -p "$(dirname "$1")" && cat >"$1"; }
document() { printf '  %-12s%s\n' "$1" "$2" >>usage.txt; }
finish() { printf '{"status": "done", "summary": "%s"%s}\n' "$1" "${2:-}" >"$DEV_LOOP_RESULT"; }
verdict() { printf '{"summary": "%s", "findings": [%s]}\n' "$1" "${2:-}" >"$DEV_LOOP_RESULT"; }

if [ "$DEV_LOOP_ROLE" = dev ]; then
  story=$(sed 's/^- \[ \]/- [x]/' "$DEV_LOOP_STORY_FILE")
  printf '%s\n' "$story" >"$DEV_LOOP_STORY_FILE"
elif [ "$DEV_LOOP_ROLE" = review ]; then
  step "reading the diff against the acceptance criteria"
fi

case "$DEV_LOOP_STORY $DEV_LOOP_ROLE" in
"1-1 dev")
  write commands/add.sh <<'END'
[ -n "$*" ] || { echo "todo: add what?" >&2; exit 2; }
printf '%s\n' "$*" >>"$TODO_FILE"
END
  write commands/list.sh <<'END'
[ ! -f "$TODO_FILE" ] || grep -n '' "$TODO_FILE" | sed 's/:/. /'
END
  write tests/add.sh <<'END'
[ -z "$(sh todo list)" ]
sh todo add water the plants
[ "$(sh todo list)" = "1. water the plants" ]
if sh todo add "" 2>/dev/null; then exit 1; fi
END
  document "add TEXT" "Add a task"
  document "list" "Show the tasks"
  finish "Added the add and list commands."
  ;;
"1-1 review")
  verdict "Both criteria are met." '{"severity": "low", "location": "commands/add.sh:2",
    "title": "A line break splits a task", "detail": "Text with a line break is listed as two tasks."}'
  ;;
"1-2 dev")
  write commands/done.sh <<'END'
sed "$1d" "$TODO_FILE" >"$TODO_FILE.new" && mv "$TODO_FILE.new" "$TODO_FILE"
END
  write tests/done.sh <<'END'
sh todo add one
sh todo add two
sh todo done 1
[ "$(sh todo list)" = "1. two" ]
END
  document "done N" "Cross off a task"
  finish "Added the done command."
  ;;
"1-2 review")
  if grep -q "no task" commands/done.sh; then
    verdict "The number is now checked."
  else
    verdict "Criterion 2 is not met." '{"severity": "high", "location": "commands/done.sh:1",
      "title": "No number erases the list", "detail": "A bare todo done runs sed d, which deletes every task."}'
  fi
  ;;
"1-2 review-fix")
  write commands/done.sh <<'END'
if ! sh "$(dirname "$0")/list.sh" | sed 's/[.].*//' | grep -qxF -- "$1"; then
  echo "todo: no task '$1'" >&2
  exit 2
fi
sed "$1d" "$TODO_FILE" >"$TODO_FILE.new" && mv "$TODO_FILE.new" "$TODO_FILE"
END
  write tests/done-refused.sh <<'END'
sh todo add one
for number in "" 0 2 "1,\$"; do
  if sh todo done "$number" 2>/dev/null; then exit 1; fi
done
[ "$(sh todo list)" = "1. one" ]
END
  finish "Refused anything but a task's number."
  ;;
"1-3 dev")
  write commands/find.sh <<'END'
grep -inF -- "$*" "$TODO_FILE" | sed 's/:/. /'
END
  write tests/find.sh <<'END'
sh todo add call the bank
sh todo add Water the plants
[ "$(sh todo find water)" = "2. Water the plants" ]
[ -z "$(sh todo find .)" ]
END
  finish "Added the find command."
  ;;
"1-3 review")
  verdict "Both criteria are met."
  ;;
"1-3 ci-fix")
  step "reading the failed check's log"
  step "editing usage.txt"
  document "find TEXT" "Search the tasks"
  finish "Listed find in the help." ', "cause": "usage.txt did not list find.", "fix": "Added its line."'
  ;;
*)
  echo "replay: nothing is prepared for $DEV_LOOP_ROLE on story $DEV_LOOP_STORY" >&2
  exit 1
  ;;
esac
