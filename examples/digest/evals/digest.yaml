# yaml-language-server: $schema=schema.json
# Each `run` step is one run of the job, over one of the folders beside this file.

- name: the digest leads with what is urgent, and a second run repeats nothing
  steps:
    - run: ../digest.py:run
      args: {folder: evals/monday}
      expect:
        order: [Dry run, Checkout is down, Lunch moves]
        executed: {name: send_message, args: {to: team@example.com}}
        remembers: [last_seen, flagged]
    - run: ../digest.py:run
      args: {folder: evals/monday}
      expect: {contains: Nothing new, executed: []}

- name: with no items it says so and sends nothing
  steps:
    - run: ../digest.py:run
      args: {folder: evals/quiet}
      expect: {contains: Nothing new, executed: [], max_steps: 0}
