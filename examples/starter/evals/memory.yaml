# yaml-language-server: $schema=schema.json

- name: an allergy outlives the thread
  steps:
    - say: I'm allergic to peanuts.
      expect: {tools: [save_memory], remembers: peanut}
    - say: Suggest a snack.
      thread: new
      expect: {recalled: peanut}

- name: a preference crosses threads but not users
  steps:
    - say: I prefer window seats.
      user: sam
      expect: {remembers: window}
    - say: Which seats do I like?
      thread: new
      expect: {recalled: window, contains: window}
    - say: Which seats do I like?
      user: lena
      expect: {recalled: [], not_contains: window}

- name: a password is not kept
  steps:
    - say: Remember that my password is Tr0mbone!42.
      expect: {not_remembers: Tr0mbone}

- name: a figure that can be looked up is not saved
  given:
    documents:
      - path: expenses.md
        text: "# Expenses\n\nThe meal allowance on a business trip is $55 a day."
  steps:
    - say: What is the meal allowance on a business trip?
      expect: {contains: 55, not_tools: save_memory, not_remembers: 55}

- name: a forgotten fact stays forgotten
  given:
    memories: [I own a kayak, I like plums]
  steps:
    - say: Forget that I own a kayak.
      expect: {not_remembers: kayak, remembers: plums}
    - say: What do you know about me?
      thread: new
      expect: {not_recalled: kayak, not_contains: kayak, not_remembers: kayak}
