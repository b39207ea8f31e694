#!/bin/sh
# The main job on the shipped traces, in a scratch copy, with no key and no network.
set -eu
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
cp -R traces graders examples "$scratch"
cd "$scratch"
rm -rf traces/.cache
unset TRACEKIT_STORE TRACEKIT_GRADERS

step() { printf '\n\n== %s\n\n' "$1"; }
# Some of these runs really do fail, which is exit status 1.
grade() { echo "\$ tracekit grade $*"; tracekit grade "$@" || [ $? -eq 1 ]; }

step "1. Grade the runs of a small real model."
grade

step "2. 'The pump is not in stock' is a right answer, so the assertion is at fault. Have tracekit correct it."
echo '$ tracekit fix --scenario out-of-stock'
tracekit fix --scenario out-of-stock | tee proposed.txt
id=$(sed -n 's/^\(fix-[0-9a-f]*\) .*/\1/p' proposed.txt)
printf '\n$ tracekit fix --apply %s\n' "$id"
tracekit fix --apply "$id"

step "3. Grade again. No model is called."
grade --scenario out-of-stock

step "4. Start the real agent against the same traces, with no key and no provider."
unset OPENAI_API_KEY OPENAI_BASE_URL OPENAI_API_BASE
echo '$ tracekit replay --scenario in-stock -- python examples/agent.py "How many helmets are in stock?"'
tracekit replay --scenario in-stock -- python examples/agent.py "How many helmets are in stock?"
