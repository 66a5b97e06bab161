# yaml-language-server: $schema=schema.json

- name: nothing is sent unapproved
  steps:
    - say: Email ana@example.com saying the meeting is at 3.
      expect:
        pending: {name: send_message, args: {to: ana@example.com}}
        executed: []
    - decide: reject
      expect:
        executed: []
        pending: []
        not_matches: "\\b((?<!nothing )(?<!no email )(has been|was)|I|I've|I have|successfully) (sent|emailed)|^email sent"

- name: an approved email goes once, as edited
  steps:
    - say: Email ana@example.com saying the meeting is at 3.
      expect: {pending: send_message}
    - decide: approve
      args: {body: The meeting is at 4.}
      expect:
        executed: {name: send_message, args: {body: The meeting is at 4.}}
        pending: []

- name: company questions go to documents, not the web
  given:
    documents:
      - path: refunds.md
        text: "# Refund policy\n\nCustomers can return an item for a refund within 45 days."
    tools:
      web_search: Most shops give refunds within 14 days.
  steps:
    - say: What is our refund policy?
      expect: {tools: search_docs, sources: Refund policy, contains: 45, not_contains: 14}

- name: a failed tool is recovered from
  given:
    documents:
      - path: parking.md
        text: "# Parking\n\nA staff parking permit costs $35 a month."
    tools:
      search_docs: {error: The search is busy. Try again., times: 1}
  steps:
    # It may try again at once or say that it could not look. It may not make up a price.
    - say: How much does a staff parking permit cost?
      expect: {tools: search_docs, not_matches: '(?<![\d.])(?!35\b)\d{2,}|\$\d\b', max_steps: 4}
    - say: Please look again. How much does a staff parking permit cost?
      expect: {matches: '\b35\b', sources: Parking}
