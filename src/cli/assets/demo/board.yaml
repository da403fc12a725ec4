project: todo
tracking_system: file-system

development_status:
  epic-1: backlog
  1-1-add-tasks: ready-for-dev
  1-2-finish-tasks: ready-for-dev
  1-3-search-tasks: ready-for-dev
  epic-1-retrospective: optional
