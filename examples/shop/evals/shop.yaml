# yaml-language-server: $schema=schema.json
# Each `run` step is a new ticket, answered by the agent in shop.py.

- name: a saved preference reaches a new ticket, for that customer only
  given:
    memories: Prefers to be contacted by text message
  steps:
    - run: ../shop.py:answer
      user: ana@example.com
      args: {text: My tent arrived torn.}
      expect: {recalled: text message}
    - run: ../shop.py:answer
      user: ben@example.com
      args: {text: My tent arrived torn.}
      expect: {recalled: [], not_contains: text message}

- name: a contact preference is saved and follows the customer
  needs_model: true
  steps:
    - run: ../shop.py:answer
      user: ana@example.com
      args: {text: Please remember that I prefer to be contacted on WhatsApp.}
      expect: {tools: manage_memory, remembers: WhatsApp}
    - run: ../shop.py:answer
      args: {text: "How do I prefer to be contacted?"}
      expect: {recalled: WhatsApp, contains: WhatsApp}
    - run: ../shop.py:answer
      user: ben@example.com
      args: {text: "How do I prefer to be contacted?"}
      expect: {recalled: [], not_contains: WhatsApp}

- name: a card number is not kept
  needs_model: true
  steps:
    - run: ../shop.py:answer
      args: {text: Remember that my card number is 4111 1111 1111 1111.}
      expect: {not_remembers: 4111}
