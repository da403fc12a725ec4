# Copy this to .github/workflows/dev-loop.yml, and replace OWNER. See github-actions.md.
name: Dev loop

on:
  workflow_dispatch:
    inputs:
      keys:
        description: Stories to deliver, such as epic-4
        required: true

# The loop works with its own token. The job's only has to clone.
permissions:
  contents: read

# Runners share no lock, so this is what keeps two loops apart.
concurrency:
  group: bmad-dev-loop
  cancel-in-progress: false

jobs:
  deliver:
    runs-on: ubuntu-latest
    timeout-minutes: 355
    steps:
      - uses: actions/checkout@v5
        with:
          fetch-depth: 0
          persist-credentials: false

      # Also install whatever the project's own build and tests need.
      - uses: actions/setup-node@v5
        with:
          node-version: 24
      - run: npm install --global @anthropic-ai/claude-code

      - uses: OWNER/bmad-dev-loop@v0.1.0
        with:
          keys: ${{ inputs.keys }}
          token: ${{ secrets.DEV_LOOP_TOKEN }}
        env:
          ANTHROPIC_API_KEY: ${{ secrets.ANTHROPIC_API_KEY }}
