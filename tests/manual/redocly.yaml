extends: [recommended-strict]
rules:
  # Some routes of the other protocols exist only to refuse with a reason.
  operation-2xx-response: off
