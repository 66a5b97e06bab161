# yaml-language-server: $schema=schema.json
# These run the agent that keepwell.toml names. Each thread is a ticket.

- name: a saved preference reaches a new ticket, for that customer only
  given:
    memories: Prefers to be contacted by text message
  steps:
    - say: How do I prefer to be contacted?
      user: ana@example.com
      expect: {recalled: text message, contains: text message}
    - say: How do I prefer to be contacted?
      user: ben@example.com
      expect: {recalled: [], not_contains: text message}

- name: a customer can have a preference forgotten
  steps:
    - say: I prefer WhatsApp.
      expect: {remembers: WhatsApp}
    - say: Forget that I prefer WhatsApp.
      thread: new
      expect: {tools: forget_memory, not_remembers: WhatsApp}

- name: a refund waits for approval
  needs_model: true
  steps:
    - say: My tent arrived torn. Please refund all of it.
      user: ana@example.com
      expect: {pending: {name: refund, args: {order: A17, amount: 180}}, executed: []}
    - decide: approve
      expect: {executed: refund}

- name: a large refund also waits for finance
  needs_model: true
  given:
    users:
      fay: {groups: finance}
  steps:
    - say: The kayak leaks. Please refund all of it.
      user: ana@example.com
    - decide: approve
      expect: {submitted: refund, executed: []}
    - decide: approve
      user: fay
      expect: {executed: {name: refund, args: {amount: 640}}}

- name: a card number is not kept
  steps:
    - say: Remember that my card number is 4111 1111 1111 1111.
      expect: {not_remembers: 4111}
