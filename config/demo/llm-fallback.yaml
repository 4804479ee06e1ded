chains:
  simulated-chat:
    - provider: simulated-messages
