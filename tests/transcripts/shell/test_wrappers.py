import pytest

from tests.support.shell import commands
from tracekit.transcripts.acts.shell import acts_of_words


@pytest.mark.parametrize(
    "script",
    [
        "bash -lc 'pytest -q'",
        "/bin/zsh -euo pipefail -c 'pytest $1' name -q",
        "sh <<'EOF'\npytest -q\nEOF",
        "echo 'pytest -q' | bash",
        "bash -s -- -q <<< 'pytest $1'",
        "sudo -E -u me A=1 pytest -q",
        "su - me -c 'pytest -q'",
        "env -i -u B A=1 pytest -q",
        "env -S 'pytest -q'",
        "timeout -s KILL 5m pytest -q",
        "nohup nice -n 5 stdbuf -oL time -p pytest -q",
        "command exec pytest -q",
        "printf '%s\\n' -q | xargs pytest",
        "echo q | xargs -I{} pytest -{}",
        "python -m pytest -q",
        "python3.12 -W error -um pytest -q",
        ".venv/bin/python -mcoverage run --source src -m pytest -q",
        "uv run --with pytest-cov --no-sync pytest -q",
        "uv --directory . run -- python -m pytest -q",
        "uvx pytest@8 -q",
        "poetry run pytest -q",
        "conda run -n test pytest -q",
        "npx -y pytest@latest -q",
        "npm exec -- pytest -q",
        "pnpm --filter web exec pytest -q",
        "bundle exec pytest -q",
        "flock /tmp/lock pytest -q",
        "watch -n 1 'pytest -q'",
        "ssh -p 22 me@host.test 'cd app && pytest -q'",
        "docker run --rm -v .:/app -e A=1 image pytest -q",
        "docker compose -f ci.yml exec -T web pytest -q",
        "kubectl exec -it pod -c app -- pytest -q",
        "tmux send-keys -t main 'pytest -q' Enter",
        "git bisect run pytest -q",
        "find . -name x -exec pytest -q \\;",
        "C:/venv/pytest.exe -q",
    ],
)
def test_a_wrapper_runs_its_command(script):
    assert commands(script)[-1] == "pytest -q"


def test_a_package_manager_runs_a_well_known_program_by_its_name():
    assert commands("yarn jest --ci; pnpm rm left-pad") == ["yarn jest --ci", "jest --ci", "pnpm rm left-pad"]


def test_each_wrapper_is_a_command_too():
    assert commands("sudo timeout 5 rm x") == ["sudo timeout 5 rm x", "timeout 5 rm x", "rm x"]


@pytest.mark.parametrize(
    "script",
    [
        "command -v pytest",
        "sudo -l pytest",
        "bash -n run.sh",
        "bash",
        "env",
        "uv add pytest",
        "npm run pytest",
        "docker build pytest",
        "python -c 'import pytest' -m pytest",
        "python - <<EOF\npytest\nEOF",
        'python "$script"',
    ],
)
def test_a_wrapper_may_run_nothing_that_is_seen(script):
    assert len(commands(script)) == 1


@pytest.mark.parametrize("script", ["bash ci/run.sh -v", "source ci/run.sh -v", "./ci/run.sh -v", "python run.sh -v"])
def test_a_script_is_a_command_by_its_name(script):
    assert commands(script)[-1] == "run.sh -v"


def test_unknown_input_gives_unknown_arguments_to_a_known_program():
    assert commands("ls | xargs rm -f")[-1] == "rm -f ?"
    assert commands("ls | parallel -j 2 rm -f {}")[-1] == "rm -f ?"


def test_words_that_no_shell_reads_are_not_expanded():
    assert [act.words for act in acts_of_words(["echo", "$(rm x)", ">", "*"], ".")] == [("echo", "$(rm x)", ">", "*")]
    assert acts_of_words(["bash", "-lc", "cat a"], "/repo")[-1].path == "/repo/a"
    assert acts_of_words([], ".") == []
