# Each account backs up the other, with its own model for the call's band.
version: 1

chains:
  anthropic:
    - provider: openai
  openai:
    - provider: anthropic
