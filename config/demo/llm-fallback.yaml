chains:
  simulated-chat:
    - provider: simulated-messages
    - provider: simulated-responses
  simulated-messages:
    - provider: simulated-responses
      when: { network: [public] }
  simulated-responses:
    - provider: simulated-chat
  simulated-fast:
    - provider: simulated-rack
      when: { network: [corporate] }
    - provider: simulated-chat
