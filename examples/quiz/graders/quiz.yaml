# One scenario for each row of cases.csv. Record them with `tracekit run`, from examples/quiz.
cases: cases.csv
scenario: quiz-{{id}}
category: "{{topic}}"
function: agent.py:answer
arguments: {question: "{{question}}"}
checks:
  - reply_mentions_all: [{$case: answer}]
