"c1e432ba0677a8f4 right": {verdict: fail, scenario: "quiz-peru", trial: 1, note: "It is Lima"}

"c1e432ba0677a8f4": {verdict: fail, scenario: "quiz-peru", trial: 1}

