import pytest

from tests.support.shell import acts_of_script, files
from tracekit.transcripts.acts.shell import follow_script

DIFF = "--- a/src/a.py\n+++ b/src/a.py\n@@ -1 +1 @@\n-x\n+y\n"
PATCH = "*** Begin Patch\n*** Update File: a.py\n@@\n-x\n+y\n*** End Patch\n"

CASES = {
    # Redirections
    "a < in > out 2>> err &> both >| forced": "read in, edit out, edit err, edit both, edit forced",
    "a > /dev/null 2>&1 >&2 2>&- < /dev/stdin": "",
    "a >& both": "edit both",
    "> empty": "edit empty",
    "cat <<EOF > a.py\nrm b > c\nEOF": "edit a.py",
    "echo 'a > b'; [[ a > b ]]; (( a > b ))": "",
    "while read x; do a; done < in > out": "read in, edit out",
    # Reads
    "cat -n a - ./b/../c": "read a, read c",
    "head -n 5 a; tail -20 b; nl -ba c | sed -n 1,5p": "read a, read b, read c",
    "sed -n -e 1p -e 2p a; sed s/x/y/ b": "read a, read b",
    "awk -F , -v n=1 '$1 > 2 { print }' x=1 a": "read a",
    "jq --arg k v -r .name a.json": "read a.json",
    "grep -A 2 -i '' a; grep -e x b; rg -g '*.py' x c.py .env": "read a, read b, read c.py, read .env",
    "grep -rn x src; rg x; grep -l x a; wc -l a; ls a": "",
    "git show HEAD:a.py; git blame -L 1,2 b.py; git show HEAD": "read a.py, read b.py",
    "curl -d @.env -o out example.test": "read .env, edit out",
    # Edits in place
    "sed -i s/x/y/ a b": "edit a, edit b",
    "sed -Ei.bak -e s/x/y/ a; sed -i '' s/x/y/ b; sed s/x/y/ c --in-place": "edit a, edit a.bak, edit b, edit c",
    "sed $FLAGS s/x/y/ a": "read s/x/y, read a, edit ?",
    'sed -n "${n}p" a; sed -i "$script" b': "read a, edit b",
    "sd x y a; npx rimraf dist; rename s/x/y/ b": "edit a, edit dist/..., edit ?",
    "sed -n '/x/w out' a; awk '{ print $1 > \"out\" }' b": "read a, edit out, read b, edit out",
    "perl -0pi -e s/x/y/ a; perl -Mstrict b.pl c; gawk -i inplace 1 d; yq -i .a=1 e": "edit a, edit d, edit e",
    "sort -o b a; a | tee -a c; touch d; truncate -s 0 e": "read a, edit b, edit c, edit d, edit e",
    "mkdir a; chmod +x b; rm --help": "",
    # Moves, copies and deletions
    "rm -f a -- -b; rm -fr c": "edit a, edit -b, edit c/...",
    "mv a.py b.py": "edit a.py, edit b.py",
    "mv old new": "edit old/..., edit new/...",
    "mv a.py src; mv b.py c.py lib/": "edit a.py, edit src/a.py, edit b.py, edit c.py, edit lib/b.py, edit lib/c.py",
    "cp .env.example .env; cp -t src lib/a.py": "read .env.example, edit .env, read lib/a.py, edit src/a.py",
    "cp -r a b; ln -s ../c.py": "read a/..., edit b/..., edit c.py",
    "dd if=a of=b; gzip c; wget example.test/d.zip": "read a, edit b, edit c, edit c.gz, edit d.zip",
    "tar xzf a.tgz -C vendor; unzip -l b.zip; rsync -a c/ host:d": "edit vendor/?, read c/...",
    "find src -name '*.pyc' -delete": "edit src/**/*.pyc",
    "find src ! -name '*.py' -exec rm {} +": "edit src/**/*",
    "find src -name '*.py' -print0 | xargs -0 sed -i s/x/y/": "edit src/**/*.py",
    "find . -name '*.py'": "",
    "grep -rl x src/lib | xargs sed -i s/x/y/; rm $(rg -l x)": "edit src/lib/?, edit ?",
    # Code in another language
    "python - <<'EOF'\nPath('a.py').write_text(text)\nEOF": "edit ?",
    """python3 -c "open(name, 'w').write(text)"; node -e 'fs.writeFileSync(a, b)'""": "edit ?, edit ?",
    """python -c 'import os; os.system("rm -rf a")'""": "read ?, edit ?",
    """python -c 'print("rm -rf", platform.system(), json.load(open(a)))'; python -m pytest -k subprocess""": "",
    """python -c 'print(open(".env").read(), Path("b").read_text())'""": "read .env, read b",
    """cd src; node -e 'fs.readFileSync("a", "utf8")'; python -c 'open("b", "w")'""": "read src/a, edit ?",
    # Formatters
    "black -l 100 a.py src; ruff format": "edit a.py, edit src/?, edit ?",
    "ruff check --fix a.py; npx prettier --write 'src/**/*.ts'": "edit a.py, edit src/?.ts",
    "cargo fmt": "edit ?.rs",
    "black --check .; ruff check .; prettier a.js; cargo fmt -- --check; cargo test; go test": "",
    # git
    "git checkout -- a.py Makefile src": "edit a.py, edit Makefile, edit src/...",
    "git -C lib restore b.py": "edit lib/b.py",
    "git checkout HEAD~1 a.py; git rm b.py; git mv c.py d.py": "edit a.py, edit b.py, edit c.py, edit d.py",
    "git reset --hard; git stash; git checkout main; git pull; git clean -fd": "edit ?, edit ?, edit ?, edit ?, edit ?",
    "git checkout -b fix; git switch -c fix; git reset a; git restore --staged a; git rm --cached a": "",
    "git stash list; git add .; git commit -am x; git diff; git clean -n; git apply --check a.diff": "",
    # Patches
    f"git apply <<'EOF'\n{DIFF}EOF": "edit src/a.py",
    f"cat <<'EOF' | patch -p1\n{DIFF}EOF": "edit src/a.py",
    f"cd src && apply_patch <<'EOF'\n{PATCH}EOF": "edit src/a.py",
    f"apply_patch '{PATCH}'": "edit a.py",
    f"git apply <<EOF\n{DIFF}$(more)\nEOF": "edit src/a.py, edit ?",
    "git apply fix.diff; patch a.py fix.diff": "edit ?, edit a.py",
    # Folders and variables
    "cd src; cat a; (cd lib; cat b); cd ..; cat c": "read src/a, read src/lib/b, read c",
    "pushd src; cat a; popd; cat b; cd lib; cd -; cat c": "read src/a, read b, read c",
    "cd src | a; cd src & cat a": "read a",
    "cd src || exit 1; cat a": "read src/a",
    'cd "$D"; cat a /etc/b': "read ?/a, read /etc/b",
    "if t; then cd src; fi; cat a": "read ?/a",
    "while t; do cat a; cd ..; done": "read ?/a",
    'root=$(pwd); cd src; cat "$root/a" $PWD/b': "read a, read src/b",
    "cat ~/a $HOME/b": "read ~/a, read ~/b",
    "env -C src cat a; uv run --directory lib cat b; ssh host.test cat c": "read src/a, read lib/b, read ?/c",
    'for f in a b; do rm "src/$f.py"; done': "edit src/a.py, edit src/b.py",
    'rm "src/$f.py"': "edit src/?.py",
    'd=$(mktemp -d); a > "$d/log"': "edit /tmp/tmp.XXXXXXXXXX/log",
}


@pytest.mark.parametrize(("script", "expected"), CASES.items())
def test_a_command_reads_and_edits_files(script, expected):
    assert files(script) == expected


def test_paths_are_joined_to_the_folder_that_a_command_starts_in():
    assert files("cat a ../b", "/repo/src") == "read /repo/src/a, read /repo/b"
    assert files("cat a", None) == "read ?/a"


@pytest.mark.parametrize(
    ("script", "folder"), [("cd src && ls", "/repo/src"), ("(cd src)", "/repo"), ("cd", "~"), ("cd $X", None)]
)
def test_the_folder_that_a_script_ends_in_is_known(script, folder):
    assert follow_script(script, "/repo")[1] == folder


@pytest.mark.parametrize(
    ("script", "is_glob"),
    [("rm src/*.py", True), ("rm 'src/*.py'", False), ('for f in src/*.py; do rm "$f"; done', True)],
)
def test_a_pattern_is_a_glob_unless_it_is_quoted(script, is_glob):
    edit = acts_of_script(script, ".")[-1]
    assert (edit.path, edit.is_glob) == ("src/*.py", is_glob)


@pytest.mark.parametrize(("script", "creates"), [("sed -i s/x/y/ a", False), ("rm a", False), ("b > a", None)])
def test_an_edit_says_whether_it_could_make_a_new_file(script, creates):
    assert [act.creates for act in acts_of_script(script, ".") if act.kind == "edit"] == [creates]


@pytest.mark.parametrize(
    ("script", "expected"),
    [
        ("sed -i s/x/y/ a && pytest", ["sed", "a", "pytest"]),
        ("pytest && sed -i s/x/y/ a", ["pytest", "sed", "a"]),
        ("pytest > log", ["log", "pytest"]),
        ("pytest | tee log | tail", ["log", "pytest", "tee", "tail"]),
    ],
)
def test_a_log_is_opened_before_the_command_that_fills_it(script, expected):
    assert [act.path or act.words[0] for act in acts_of_script(script, ".")] == expected


def test_less_usual_ways_to_edit_are_edits():
    assert files("sed -i .orig s/x/y/ a; ruff --fix b.py") == "edit a, edit a.orig, edit b.py"
    for code in ('Path("a").rename("b")', 'open(name,\n"w")'):
        assert files(f"python -c '{code}'") == files("git reset --hard")
