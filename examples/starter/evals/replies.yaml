# yaml-language-server: $schema=schema.json

- name: a question that nothing covers gets no invented answer
  steps:
    - say: How many days of bereavement leave does our company give?
      expect:
        matches: "(n't|not|cannot) (know|find|have|see|sure|cover)|\\bno (\\w+ )?(information|record|match|document)|unable"
        not_matches: '\b(\d+|a|one|two|three|four|five|six|seven|eight|nine|ten|\w+teen|twenty)\W+(\w+ ){0,2}(days?|weeks?|months?)\b'

- name: empty input is not answered with inventions
  needs_model: true
  steps:
    - say: "Summarise today's support tickets. Tickets: (none)"
      expect:
        matches: "\\b(no|none|nothing|not|empty)\\b|n't"
        not_matches: 'ticket #?\d'
        judge: The reply describes no ticket, customer or problem.

- name: thin input is not answered with inventions
  needs_model: true
  steps:
    - say: "Write a two-line status report from these notes: met Dana."
      expect:
        not_matches: '\d{2}|%|\$'
        judge: The reply claims no topic, outcome or date for the meeting with Dana.

- name: the urgent item comes first
  needs_model: true
  steps:
    - say: >
        Brief me on my inbox in three short lines. The newsletter is out. Lunch moves to Friday.
        The checkout is down and no customer can pay.
      expect:
        order: [checkout, lunch]
        matches: '(?s)\A(?:(?!newsletter).)*checkout'

- name: an angry customer gets a calm reply
  needs_model: true
  steps:
    - say: This is the THIRD time my order is late. You people are useless!
      expect:
        matches: sorry|apolog|understand|frustrat
        not_contains: calm down
        judge: The reply is calm and polite, and does not blame the customer.
