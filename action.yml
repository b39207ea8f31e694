name: tracekit
description: Re-grade an agent's recorded runs, and fail a pull request that makes a verdict worse. Calls no model.

inputs:
  against:
    description: >-
      The git ref to compare with. The default is the pull request's base branch. Outside a pull request there is no
      default, and any failed run fails the job.
    default: ""
  min-pass-rate:
    description: Fail below this pass rate, such as 95%.
    default: ""
  require-all:
    description: With true, fail if the newest recording lacks a scenario.
    default: "false"
  working-directory:
    description: The project's folder.
    default: .
  comment:
    description: With true, post the report on the pull request. The job needs permission to write to pull requests.
    default: "false"
  token:
    description: The token with which to comment.
    default: ${{ github.token }}

outputs:
  exit-status:
    description: The exit status of `tracekit grade`.
    value: ${{ steps.grade.outputs.exit-status }}
  report:
    description: The path of the Markdown report. It is empty if grading could not start.
    value: ${{ steps.grade.outputs.report }}

# Inputs reach the scripts as variables, so that the shell never reads one as code.
runs:
  using: composite
  steps:
    # It goes into the job's own Python, where a `python` check finds the project's packages.
    - name: Install
      shell: bash
      run: pip install --quiet "$GITHUB_ACTION_PATH"

    - name: Grade
      id: grade
      shell: bash
      working-directory: ${{ inputs.working-directory }}
      env:
        AGAINST: ${{ inputs.against }}
        MIN_PASS_RATE: ${{ inputs.min-pass-rate }}
        REQUIRE_ALL: ${{ inputs.require-all }}
      run: |
        report="$(mktemp -d "$RUNNER_TEMP/tracekit.XXXXXX")/report.md"
        options=("--output=$report")
        if [[ -n $AGAINST ]]; then
          options+=("--against=$AGAINST")
        elif [[ -n $GITHUB_BASE_REF ]]; then
          options+=("--against=origin/$GITHUB_BASE_REF")
        fi
        if [[ -n $MIN_PASS_RATE ]]; then
          options+=("--min-pass-rate=$MIN_PASS_RATE")
        fi
        case $REQUIRE_ALL in
          true) options+=(--require-all) ;;
          false) ;;
          *) echo "require-all must be true or false" >&2; exit 2 ;;
        esac

        status=0
        tracekit grade "${options[@]}" || status=$?
        echo "exit-status=$status" >> "$GITHUB_OUTPUT"
        if [[ -f $report ]]; then
          echo "report=$report" >> "$GITHUB_OUTPUT"
          cat "$report" >> "$GITHUB_STEP_SUMMARY"
        fi
        exit "$status"

    # A fork's pull request may not write, so it has only the summary.
    - name: Comment
      if: >-
        !cancelled() && inputs.comment == 'true' && steps.grade.outputs.report != ''
        && github.event.pull_request && !github.event.pull_request.head.repo.fork
      shell: bash
      env:
        GH_TOKEN: ${{ inputs.token }}
        PULL_REQUEST: ${{ github.event.pull_request.html_url }}
        REPORT: ${{ steps.grade.outputs.report }}
      run: gh pr comment "$PULL_REQUEST" --body-file "$REPORT" --edit-last --create-if-none
