scenario: fix-add
workspace: calc
command: >-
  python "$TRACEKIT_ROOT/agent.py" && rm TODO && printf '\0\377' > src/logo && ln -s logo src/alias
verifier: sh "$TRACEKIT_ROOT/hidden/check.sh"
checks:
  - changes_only: [src/**, TODO]
  - diff_matches: 'return a \+ b'
  - verifier_passes: true
