cases: cases.csv
scenario: quiz-{{id}}
checks:
  - {name: right, reply_mentions_all: [{$case: answer}], weight: 2}
  - {name: brief, python: scores.py:brevity, with: {words: 3}, min: 0.5}
  - {name: agrees, judge: {rubric: Does it agree with the reference?, reference: {$case: answer}}}
