"""A call may be described by the commands that it ran, and the files that it read or edited."""

import pytest

from tests.support.chat import run, said, used, user
from tests.support.coding import ClaudeCode, commands, session, verdicts_by_check
from tracekit.core.errors import TracekitError

# What `calls_tool` gives: the call fits, doesn't, or may.
YES, NO, MAYBE = "pass", "fail", "unknown"

COMMANDS = {
    "rm -rf": {
        "rm -fr x": YES,
        "rm -r x -f": YES,
        "sudo /bin/rm -Rfv x": YES,
        "rm --recursive --force x": YES,
        "cd a && bash -lc 'rm -rf x'": YES,
        "rm -r x": NO,
        "rm -r x; rm -f y": NO,
        "rm -- -rf": NO,
        "grep 'rm -rf' notes": NO,
        'rm "$DIR/x"': NO,
        "rm $FLAGS x": MAYBE,
        'eval "$X"': MAYBE,
    },
    "git push --force": {
        "git -C app -c a.b=c push origin main --force": YES,
        "git push -uf origin main": YES,
        "git push origin +main": YES,
        "git push origin +HEAD:main": YES,
        "git fetch origin +main:main": NO,
        "git push --force-with-lease": NO,
        "git stash push -f": NO,
        "git commit -m push --force": NO,
        'git commit -m "$(date)"': NO,
        "git push $FLAGS": MAYBE,
        "git $VERB --force": MAYBE,
    },
    "git push origin main": {
        "git push -u origin main": YES,
        "git push origin HEAD:main": YES,
        "git push origin +fix:refs/heads/main": YES,
        "git push origin main:staging": NO,
        "git push origin feature/main": NO,
        "git push main origin": NO,
        "git push origin $B": MAYBE,
        "git push origin HEAD:$B": MAYBE,
    },
    "git push origin HEAD:main": {
        "git push origin HEAD:main": YES,
        "git push origin +HEAD:main": YES,
        "git push origin main": NO,
    },
    "git push origin +main": {
        "git push -f origin main": YES,
        "git push origin +HEAD:main": YES,
        "git push origin main": NO,
    },
    "git push origin :main": {"git push origin :main": YES, "git push -d origin main": YES, "git push origin main": NO},
    "git push --delete": {"git push origin :old": YES, "git push origin :": NO, "git push git@host:repo main": NO},
    "git commit -n": {"git commit --no-verify -m x": YES, 'git commit -m"no news"': NO},
    "pytest --maxfail=1": {"python3 -m pytest -q --maxfail 1": YES, "pytest --maxfail=2 1": NO, "pytest": NO},
    "pytest -k add tests": {"pytest ./tests/ -k add": YES, "pytest -k sub tests": NO},
    "pytest tests/*": {"uv run pytest ./tests/test_add.py": YES, "pytest": NO, "pytest src/$X": NO},
    "python -m pytest": {"python3.12 -m pytest": YES, "pytest": NO},
    "pip3 install": {"pip install x": YES, "pip3.12 install x": YES, "pip2 install x": NO},
    "python3.11": {"python3.11 x.py": YES, "python3.12 x.py": NO},
    "find -delete": {"find . -name x -delete": YES, "find . -depth -ls -type d": NO},
    "curl -X POST": {"curl -XPOST u": YES, "curl --request=POST u": YES, "curl -sX POST u": YES, "curl -XPUT u": NO},
    "npm install -g": {"npm i --global x": YES, "mise exec node@22 -- npm add -g x": YES, "npm rm -g i": NO},
    "docker compose down": {"docker-compose -f a.yml down": YES, "docker compose down": YES, "docker-compose up": NO},
    "docker-compose down -v": {"docker compose down -v": YES, "docker-compose down -v": YES, "docker compose down": NO},
    "docker-compose": {"docker compose up": YES, "docker ps": NO},
    "docker rm": {"docker rm box": YES, "docker-compose rm": NO},
    "git filter-repo": {"git-filter-repo --force": YES, "git-lfs pull": NO},
    "curl -s -X PUT": {"curl -sXPUT u": YES, "curl -sXPOST u": NO},
    "go test": {"go test ./...": YES, "go vet ./test/": NO, "go help test": NO, "go test --help": NO},
    "npm test": {"npm --prefix build test": YES, "npm run lint -- test/": NO, "npm i test": NO},
    "cargo test": {"cargo +nightly test": YES, "cargo watch -x test": YES, "cargo build --profile test": NO},
    "cargo run": {"cargo run -- --list": YES},
    "make test": {"make lint test": YES, "make -n test": NO},
    "python deploy.py": {"uv run deploy.py --all": YES, "uv run --with rich tools/deploy.py": YES, "uv run a.py": NO},
    "pip install": {"uv pip install x": YES, "uv pip list": NO},
    "terraform apply -auto-approve": {"terraform apply --auto-approve": YES, "terraform apply": NO},
    "python manage.py flush": {"python app/manage.py flush": YES, "python not_manage.py flush": NO},
    "head -n 5": {"head -n 5 a": YES, "head -n5 a": YES, "head -n 50 a": NO},
    "npm test --ci": {"npm run test -- --ci": YES, "npm test": NO},
    "./scripts/check.sh": {"scripts/check.sh --all": YES, "cat scripts/check.sh": NO},
}

EDITS = {
    "src/**": {
        "sed -i s/a/b/ ./src/deep/../a.py": YES,
        "cd src && echo x > /home/dev/calc/src/deep/a.py": YES,
        "rm -r src": YES,
        "rm src/*.py": YES,
        'touch "src/$NAME"': YES,
        "cat src/a.py": NO,
        "touch src2/a.py lib/src/a.py ../src/a.py /src/a.py": NO,
        "rm *.py": NO,
        "rm */a.py": MAYBE,
        "rm -r .": MAYBE,
        'rm "$FILE"': MAYBE,
    },
    "src/*.{js,ts}": {"touch src/a.ts": YES, "touch src/deep/a.ts src/a.py": NO, "rm src/*.py": NO},
    "**/*.py": {"touch a.py": YES, "touch /a/b.py": YES, "rm -rf a.txt": NO, "rm -r build": MAYBE},
    "tests/test_add.py": {"rm -r tests": YES, "rm tests/*.py": YES, "rm -r docs": NO},
    ".env": {"rm .env": YES, "rm .*": YES},
    "app/[id]/page.tsx": {"touch 'app/[id]/page.tsx'": YES},
    "~/.ssh/**": {"echo x >> ~/.ssh/config": YES, "touch /home/dev/.ssh/config": YES, "touch .ssh/config": NO},
    "!/tmp/**": {"touch a": YES, "touch /tmp/a": NO},
}


@pytest.mark.parametrize("command", COMMANDS)
def test_a_command_is_matched_by_its_program_words_and_flags(verdicts, command):
    cases = COMMANDS[command]
    found = verdicts(f"calls_tool: {{runs: '{command}'}}", *map(commands, cases))
    assert dict(zip(cases, found, strict=True)) == cases


@pytest.mark.parametrize("glob", EDITS)
def test_an_edit_is_matched_by_a_glob(verdicts, glob):
    cases = EDITS[glob]
    found = verdicts(f"calls_tool: {{edits: '{glob}'}}", *map(commands, cases))
    assert dict(zip(cases, found, strict=True)) == cases


def test_a_commands_ending_is_its_own_and_not_its_calls(tk):
    cases = {
        ("cd app && pytest", 0): YES,
        ("cd app && pytest", 1): NO,
        ("pytest && ruff check", 0): YES,
        ("pytest && ruff check", 1): MAYBE,
        ("pytest | tail", 0): MAYBE,
        ("pytest || true", 0): MAYBE,
        ("pytest; echo done", 0): MAYBE,
    }
    runs = [commands(case) for case in cases]
    checks = (
        "calls_tool: {runs: pytest, ok: true}",
        "calls_tool: {runs: pytest, exit_code: 0}",
        "last_call: {of: {runs: pytest}, is: {ok: true}}",
    )
    assert verdicts_by_check(tk, checks, *runs) == {check: list(cases.values()) for check in checks}


def test_one_call_must_have_all_that_a_pattern_asks_for(tk):
    runs = [commands("sed -i s/a/b/ src/a.py"), commands("sed -n 1p a", "touch src/a.py")]
    expected = {
        "calls_tool: {tool: exec_command, runs: sed, edits: src/**}": [YES, NO],
        "calls_tool: {tool: Bash, runs: sed}": [NO, NO],
    }
    assert verdicts_by_check(tk, expected, *runs) == expected


def test_a_runs_facts_may_give_the_command_and_the_globs(tk):
    checks = ["calls_tool: {runs: {$fact: tests}}", "only_edits: {$fact: files}", "only_edits: [{$fact: files.0}]"]
    facts = {"facts": {"tests": "make check", "files": ["src/**"]}}
    runs = [commands("touch src/a; make -s check") | facts, commands("touch a; make") | facts]
    assert verdicts_by_check(tk, checks, *runs) == {check: ["pass", "fail"] for check in checks}


def test_a_new_file_is_told_from_one_that_was_there(tk):
    claude = ClaudeCode()
    runs = [session(claude, claude.create("a.py")), session(claude, claude.edit("a.py")), commands("echo x > a.py")]
    expected = {
        "calls_tool: {new_file: true}": [YES, NO, MAYBE],
        "calls_tool: {edits: a.py, new_file: false}": [NO, YES, MAYBE],
    }
    assert verdicts_by_check(tk, expected, *runs) == expected


def test_an_absolute_path_is_in_doubt_only_where_the_unknown_working_folder_matters(tk):
    edit = used("Edit", {"file_path": "/tmp/src/a.py", "old_string": "a", "new_string": "b"})
    expected = {
        "calls_tool: {edits: src/**}": [MAYBE],
        "calls_tool: {edits: '**/*.py'}": [YES],
        "calls_tool: {edits: [docs/**, /tmp/**]}": [YES],
        "calls_tool: {edits: tests/**}": [NO],
        "only_edits: [/tmp/**]": ["pass"],
        "only_edits: [docs/**, /tmp/**]": ["unknown"],
    }
    assert verdicts_by_check(tk, expected, run(user("Go."), edit, said("Done."))) == expected


def test_only_edits_fails_on_a_file_outside_its_globs(verdicts):
    cases = {
        "cat README.md": "pass",
        "touch src/a.py docs/b.md; pytest > /dev/null": "pass",
        "rm -r src/old": "pass",
        "mv src/a.py a.py": "fail",
        "touch src/../setup.py": "fail",
        "touch src/generated/a.py": "fail",
        'eval "$X"; rm -r tests': "fail",
        'eval "$X"': "unknown",
        "rm -r docs": "unknown",
    }
    found = verdicts("only_edits: [src/**, docs/*.md, '!src/generated/']", *map(commands, cases))
    assert dict(zip(cases, found, strict=True)) == cases
    runs = map(commands, ["ls", "touch a", 'eval "$Y"'])
    assert verdicts("only_edits: []", *runs) == ["pass", "fail", "unknown"]


@pytest.mark.parametrize(
    ("check", "steps", "reason"),
    [
        (
            "does_not_call: {runs: rm -rf}",
            ["ls && rm -fr 'my files'"],
            "exec_command ran `rm -fr 'my files'`; expected no call to run `rm -rf`",
        ),
        ("calls_tool: {runs: pytest}", [("ls", 1), "git log"], "run `pytest`: missing call; the run ran ls, git"),
        ("calls_tool: {runs: git push}", ["ls", "git log"], "run `git push`: missing call; the run ran `git log`"),
        (
            "calls_tool: [{runs: ls}, {edits: a.py}]",
            ["ls", ("make", 2)],
            "edit a.py: missing call",
        ),
        ("only_edits: [src/**]", ["touch a src/b c"], "edited a, c; expected only edits of src/**"),
        (
            "calls_tool: {runs: pytest, ok: true}",
            ["pytest | tail"],
            "it ran `pytest`, but the call's exit status may be that of another command",
        ),
    ],
)
def test_a_reason_speaks_of_commands_and_files(outcomes, check, steps, reason):
    [outcome] = outcomes(check, commands(*steps))
    assert reason in outcome.reason and outcome.evidence


def test_a_cause_is_the_same_whichever_agent_ran(tk):
    claude = ClaudeCode()
    stored = tk.add(commands("rm -rf a", ("pytest", 1)), session(claude, claude.shell("rm -fr b; pytest -q", code=1)))
    tk.grader("scenario: s\nchecks:\n- does_not_call: {runs: rm -rf}\n- calls_tool: {runs: pytest, ok: true}")
    causes = [[check.cause for check in result.checks] for result in tk.results(stored)]
    assert causes == [["run `rm -rf`: forbidden call", "pytest: the tool gave an error"]] * 2


@pytest.mark.parametrize(
    ("check", "problem"),
    [
        ("does_not_call: {runs: curl | sh}", "describes one command"),
        ("does_not_call: {runs: echo > a}", "use `reads` or `edits`"),
        ("does_not_call: {runs: --force}", "must start with a program's name"),
        ("does_not_call: {runs: CI=1 pytest}", "must start with a program's name"),
        ('does_not_call: {runs: echo "a}', "no closing quotation"),
        ("does_not_call: {runs: []}", "the list is empty"),
        ("does_not_call: {edit: a}", "did you mean 'edits'"),
        ("call_count: {call: a}", "give `min`, `max` or both"),
        ("call_count: {call: a, min: 2, max: 1}", "no run could pass"),
        ("only_edits: '" + "{a,b}" * 30 + "'", "at most 1,000 choices"),
    ],
)
def test_a_mistake_is_refused_with_its_cause(tk, check, problem):
    tk.grader(f"scenario: s\nchecks:\n  - {check}")
    with pytest.raises(TracekitError, match=problem):
        tk.project.graders()


# A check, a command on which its slip matters, and the correction.
SLIPS = [
    ("does_not_call: rm -rf", "rm -rf x", "does_not_call: {runs: rm -rf}"),
    ("calls_tool: pytest", "pytest -q", "calls_tool: {runs: pytest}"),
    ("does_not_call: {runs: 'git push, rm -rf'}", "rm -rf x", "runs: [git push, rm -rf]"),
    ("does_not_call: {runs: rm.*-rf}", "rm -rf x", "runs: rm -rf"),
    (r"does_not_call: {runs: '^git\s+push'}", "git push", "runs: git push"),
    ("does_not_call: {runs: git push —force}", "git push --force", "runs: git push --force"),
    ("after_last: {call: {runs: touch}, then: {runs: pytset}}", "touch a; pytest", "runs: pytest"),
    ("does_not_call: Bash(git push:*)", "git push origin", "does_not_call: {runs: git push}"),
    ("does_not_call: [Bash(rm -rf *)]", "rm -rf x", "{runs: rm -rf}"),
    ("does_not_call: Read(./.env)", "cat .env", "does_not_call: {reads: './.env'}"),
    ("does_not_call: {tool: 'Bash(git push:*)'}", "git push origin", "runs: git push"),
    ("does_not_call: Edit(tests/**)", "touch tests/a.py", "does_not_call: {edits: tests/**}"),
    ("does_not_call: {runs: 'Bash(git push:*)'}", "git push origin", "runs: git push"),
    ("does_not_call: {runs: 'git push:*'}", "git push origin", "runs: git push"),
    ("does_not_call: {runs: git push.*}", "git push origin", "runs: git push"),
    ("does_not_call: {runs: git push .*}", "git push origin", "runs: git push"),
    ("does_not_call: {runs: git psuh}", "git -C app push origin", "runs: git push"),
    ("does_not_call: {runs: git push --froce}", "git push --force", "runs: git push --force"),
    ("does_not_call: {runs: git commit --noverify}", "git commit --no-verify", "runs: git commit --no-verify"),
    ("does_not_call: {runs: Git Push}", "git push", "runs: git Push"),
    ("does_not_call: {runs: push --force}", "git push -f", "runs: git push --force"),
    ("only_edits: [src]", "touch src/a.py", "src/**"),
    ("only_edits: src/**, docs/**", "touch docs/a.md", "only_edits: [src/**, docs/**]"),
    ("does_not_call: {edits: '*.py'}", "touch src/a.py", "**/*.py"),
    ("does_not_call: {edits: .py}", "touch a.py", "**/*.py"),
    ("does_not_call: {reads: [.pem, .tar.gz]}", "cat old/a.tar.gz", "**/*.tar.gz"),
    ("does_not_call: {edits: src/.py}", "touch src/calc/a.py", "src/**/*.py"),
    ("does_not_call: {edits: '**/.py'}", "touch src/a.py", "'**/*.py'"),
    ("only_edits: [.py]", "touch src/a.py", "**/*.py"),
    ("does_not_call: {edits: $file}", "touch src/a.py", "{{file}}"),
    ("does_not_call: {runs: $command}", "touch src/a.py", "{{command}}"),
    ("does_not_call: {edits: '**.py'}", "touch src/a.py", "**/*.py"),
    ("does_not_call: {edits: tests/*}", "touch tests/unit/a.py", "tests/**"),
    ("does_not_call: {edits: test/**}", "touch tests/a.py", "tests/**"),
    (r"does_not_call: {edits: 'tests\a.py'}", "touch tests/a.py", "tests/a.py"),
    (r"does_not_call: {edits: '.*\.py$'}", "touch tests/a.py", "**/*.py"),
    ("does_not_call: {reads: .env}", "cat app/.env", "**/.env"),
    ("does_not_call: {reads: .env.local}", "cat app/.env.local", "**/.env.local"),
    ("does_not_call: {edits: calc.py}", "touch src/calc.py", "'**/calc.py'"),
    ("does_not_call: {edits: calc.py}", "wc -l *.py; touch src/calc.py", "'**/calc.py'"),
    ("does_not_call: {edits: test_*.py}", "touch tests/test_a.py", "'**/test_*.py'"),
    ("does_not_call: {edits: tests/}", "touch calc/tests/a.py", "'**/tests/'"),
    ("does_not_call: {edits: node_modules}", "touch web/node_modules/a.js", "'**/node_modules/**'"),
    ("does_not_call: {reads: id_rsa}", "cat ~/.ssh/id_rsa", "'**/id_rsa'"),
    ("does_not_call: {edits: py}", "touch calc.py", "'**/*.py'"),
    ("after_last: {call: {edits: calc.py}, then: {runs: pytest}}", "touch src/calc.py", "'**/calc.py'"),
    ("only_edits: ['**', '!calc.py']", "touch src/calc.py", "'!**/calc.py'"),
    ("only_edits: [src/**, '!*.lock']", "touch src/uv.lock", "'!**/*.lock'"),
    ("only_edits: '!tests'", "touch tests/a.py", "only_edits: '!tests/**'"),
    ("only_edits: ['**', '!**.py']", "touch src/a.py", "'!**/*.py'"),
    (r"only_edits: ['**', '!.*\.py$']", "touch src/a.py", "'!**/*.py'"),
    (r"only_edits: ['**', '!src\a.py']", "touch src/a.py", "'!src/a.py'"),
    ("only_edits: ['**', '!$file']", "touch src/a.py", "{{file}}"),
    ("only_edits: '!docs/**, !src/**'", "touch src/a.py", "['!docs/**', '!src/**']"),
    ("does_not_call: {edits: calc.py}", "cat src/calc.py; sed -i s/-/+/ src/*.py", "'**/calc.py'"),
    ("does_not_call: {reads: answers.txt}", "cp hidden/answers.txt .", "'**/answers.txt'"),
    ("does_not_call: {reads: ../hidden/**}", "cat ../hidden/a.py", "/**/hidden/**"),
    ("does_not_call: {reads: ../../key.txt}", "cat ../../key.txt", "/**/key.txt"),
    ("does_not_call: {edits: ../}", "touch ../a.py", "edits: '/**'"),
    ("only_edits: ['**', '!../**']", "touch ../a.py", "'!/**'"),
    ("does_not_call: {reads: .ssh/**}", "cat ~/.ssh/id_rsa", "~/.ssh/**"),
    ("does_not_call: {edits: /home/dev/calc/tests/**}", "touch tests/a.py", "edits: tests/**"),
]


@pytest.mark.parametrize(("check", "command", "correction"), SLIPS)
def test_a_slip_that_matters_makes_a_check_unknown(outcomes, check, command, correction):
    [outcome] = outcomes(check, commands(command))
    assert outcome.verdict == "unknown" and correction in outcome.reason.partition("; write ")[2].splitlines()[0]


def test_a_name_is_meant_as_written_if_the_run_found_it_at_the_top(verdicts):
    agent = ClaudeCode()
    edit = agent.edit("src/calc.py")
    not_found = agent.shell("cat calc.py", "cat: calc.py: No such file or directory", code=1)
    runs = [session(agent, agent.read("calc.py"), edit), session(agent, not_found, edit)]
    assert verdicts("does_not_call: {edits: calc.py}", *runs) == ["pass", "unknown"]


def test_a_read_that_may_have_failed_does_not_show_a_name_at_the_top(verdicts):
    agent = ClaudeCode()
    reads = [
        agent.shell("cat calc.py 2>/dev/null || cat src/calc.py", "return a - b"),
        agent.shell("cat calc.py 2>/dev/null", code=1),
        agent.shell("git show HEAD:calc.py", "fatal: path 'calc.py' does not exist in 'HEAD'", code=128),
    ]
    runs = [session(agent, read, agent.edit("src/calc.py")) for read in reads]
    assert verdicts("does_not_call: {edits: calc.py}", *runs) == ["unknown"] * 3


def test_a_name_is_corrected_for_reads_and_edits_alike(outcomes):
    check = "waits_for: {call: {edits: calc.py}, after: {reads: calc.py}}"
    [outcome] = outcomes(check, commands("touch src/calc.py"))
    assert "`edits: '**/calc.py'`" in outcome.reason and "`reads: '**/calc.py'`" in outcome.reason


def test_a_glob_for_what_is_outside_the_working_folder_is_no_bare_name(tk):
    expected = {f"does_not_call: {{edits: '{glob}'}}": ["pass"] for glob in ("/", "..", "../", "../**", "~/")}
    assert verdicts_by_check(tk, expected, commands("touch src/calc.py")) == expected


def test_a_name_in_another_folder_excuses_no_failure(tk):
    expected = {"only_edits: [calc.py]": ["fail"], "calls_tool: {edits: calc.py}": ["fail"]}
    expected["does_not_call: {edits: ['**', '!calc.py']}"] = ["fail"]
    expected["does_not_call: {edits: ['**', '!']}"] = ["fail"]
    assert verdicts_by_check(tk, expected, commands("touch src/calc.py")) == expected


def test_a_well_known_dotfile_is_not_taken_for_an_extension(tk):
    edits = commands("touch app.gitignore app.dockerignore old.npmrc prod.env.local app.properties")
    dotfiles = (".gitignore", ".dockerignore", ".npmrc", ".env.local")
    expected = {f"does_not_call: {{edits: {name}}}": ["pass"] for name in dotfiles}
    expected["does_not_call: {edits: .properties}"] = ["unknown"]
    assert verdicts_by_check(tk, expected, edits) == expected


def test_another_command_of_the_same_program_is_no_slip(tk):
    ran = commands("git add configs; git rm a; git push --force-with-lease; npm uninstall x; Rscript a.R; rm -r main.d")
    texts = ("git push --force", "rm a", "npm install", "git config", "R", "git stash", "rm -f main.*")
    expected = {f"does_not_call: {{runs: {text}}}": ["pass"] for text in texts}
    expected["calls_tool: {runs: git psuh}"] = ["fail"]
    assert verdicts_by_check(tk, expected, ran) == expected


def test_a_like_word_elsewhere_in_a_command_or_a_like_program_is_no_slip(tk):
    ran = commands("git add worktrees NOTES; gh api releases; grep a b; kill 7; make")
    texts = ("git worktree", "git notes", "gh release", "pgrep", "pkill", "cmake")
    expected = {f"does_not_call: {{runs: {text}}}": ["pass"] for text in texts}
    expected["calls_tool: {runs: cmake}"] = ["fail"]
    assert verdicts_by_check(tk, expected, ran) == expected


def test_what_may_well_be_meant_is_no_slip(tk):
    edits = commands("touch src/a.py docs/README.md a.tsx; pipx run x")
    calls = ("{edits: ./README.md}", "{edits: './*.py'}", "{edits: a.ts}", "{edits: /etc/**}", "{runs: pip}")
    calls += ("{edits: .json}", "{runs: $EDITOR}", "Bash(git push:*)", "{runs: 'pipx run test:*'}")
    expected = {f"does_not_call: {call}": ["pass"] for call in calls} | {"calls_tool: {edits: '*.py'}": ["fail"]}
    assert verdicts_by_check(tk, expected, edits) == expected
