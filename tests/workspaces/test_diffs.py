"""Copies, diffs and rebuilding, on real folders."""

import os
import subprocess
from pathlib import Path
from random import Random

import pytest

from tests.support.calc import KEY
from tracekit.core.errors import TracekitError
from tracekit.core.settings import SecretSettings
from tracekit.core.workspace import Diff, FileChange, WorkspaceResult
from tracekit.store.redaction.secrets import Secrets
from tracekit.store.redaction.workspaces import redact_diff
from tracekit.workspaces import diffs
from tracekit.workspaces.copies import Copy, Original
from tracekit.workspaces.files import counted_files
from tracekit.workspaces.lines import added_lines
from tracekit.workspaces.rebuilding import apply_diff

OTHER_KEY = KEY.replace("Ab3", "Zq7")


def shell(folder, script):
    identity = 'git() { command git -c user.name=tracekit -c user.email=tests@example.com "$@"; }'
    subprocess.run(["sh", "-ec", f"{identity}\n{script}"], cwd=folder, check=True, capture_output=True)


def tree(folder):
    """Each file's bytes and whether it is executable, and each link's target."""
    paths = [Path(parent, name) for parent, folders, files in os.walk(folder) for name in folders + files]
    return {
        str(path.relative_to(folder)): os.readlink(path)
        if path.is_symlink()
        else (path.read_bytes(), bool(path.stat().st_mode & 0o100))
        for path in paths
        if path.is_symlink() or path.is_file()
    }


class Bench:
    def __init__(self, path):
        self.path = path
        self.folder = path / "original"
        self.folder.mkdir()
        self.original = Original.at(self.folder, path, [self.folder / "traces"])

    def diff(self, before, work, limit_mb=10):
        shell(self.folder, before)
        self.copy = Copy.make(self.original, self.path / "copy")
        shell(self.copy.folder, work)
        return diffs.take_diff(self.copy, limit_mb)

    def rebuild(self, diff):
        rebuilt = Copy.make(self.original, self.path / "rebuilt")
        apply_diff(WorkspaceResult(self.copy.workspace, diff, []), rebuilt)
        return rebuilt.folder


@pytest.fixture
def bench(tmp_path):
    return Bench(tmp_path.resolve())


def statuses(diff):
    return {change.name: change.status for change in diff.files}


@pytest.mark.parametrize(
    ("before", "work", "expected"),
    [
        ("echo 1 > a", "touch a", {}),
        ("echo 1 > a; echo 2 > b", "echo 3 > a; rm b; : > c", {"a": "changed", "b": "deleted", "c": "added"}),
        ("printf '\\0\\1' > a", "printf '\\0\\377' > a; printf 'caf\\351' > b", {"a": "changed", "b": "added"}),
        ("printf 'x\\n' > a", "printf 'x\\r\\n' > a", {"a": "changed"}),
        ("touch a b; chmod +x b", "chmod +x a; chmod -x b", {"a": "changed", "b": "changed"}),
        ("touch a; chmod a-w a", "echo 1 > a", {"a": "changed"}),
        ("touch a", "rm a; mkdir a; touch a/b", {"a": "deleted", "a/b": "added"}),
        ("mkdir a; touch a/b", "rm -r a; touch a", {"a": "added", "a/b": "deleted"}),
        ("mkdir a; touch a/b", "mv a c; ln -s c a", {"a": "added", "a/b": "deleted", "c/b": "added"}),
        ("mkdir c; touch c/b; ln -s c a", "rm a; mkdir a; touch a/b", {"a": "deleted", "a/b": "added"}),
        ("touch a; ln -s a b", "rm b; echo 1 > b", {"b": "changed"}),
        ("mkfifo pipe", "mkfifo other; touch 'é \"x\"' -- -n", {'é "x"': "added", "-n": "added"}),
    ],
)
def test_a_diff_lists_what_changed_and_rebuilds_the_same_files(bench, before, work, expected):
    diff = bench.diff(before, work)
    assert statuses(diff) == expected and diff.omission is None
    assert tree(bench.rebuild(diff)) == tree(bench.copy.folder)


def test_ignored_files_are_copied_but_not_compared_and_the_rules_are_the_originals(bench):
    diff = bench.diff(
        """printf '\\357\\273\\277*.log\\r\\nbuild/\\r\\n!keep.log\\n!\\n/top\\n' > .gitignore; echo 1 > old.log
        mkdir sub; printf '!sub.log\\nlocal\\n' > sub/.gitignore""",
        """grep -q 1 old.log; echo 2 > old.log; mkdir build __pycache__ hidden
        touch new.log keep.log build/keep.log __pycache__/a.pyc top local sub/top sub/local sub/sub.log sub/build
        echo '*' > hidden/.gitignore; touch hidden/a; echo secret >> .gitignore; touch secret""",
    )
    assert statuses(diff).keys() == {
        *("keep.log", "local", "sub/top", "sub/sub.log", "sub/build"),
        *(".gitignore", "hidden/.gitignore", "hidden/a", "secret"),
    }


RULES = [
    "*",
    "*/",
    "**",
    "a",
    "a/",
    "/a",
    "a/*",
    "a/**",
    "a/**/",
    "**/a",
    "**/a/",
    "a/b",
    "b",
    "*.py",
    "x",
    "/x",
    "a/x",
    "a/**/x",
    "**/b/**",
    "?",
    "[ab]",
    "a/*/",
    "/*",
    "b/*.py",
]


def test_the_rules_are_read_as_git_reads_them(tmp_path):
    shell(tmp_path, "git init -q; for f in . a b a/a a/b b/a a/b/a; do mkdir -p $f; touch $f/x $f/y.py; done")
    random = Random(1)
    for _ in range(60):
        for folder in (tmp_path, tmp_path / "a"):
            lines = [random.choice(["", "", "!"]) + random.choice(RULES) for _ in range(random.randint(0, 3))]
            (folder / ".gitignore").write_text("\n".join(lines))
        command = ["git", "ls-files", "--others", "--exclude-per-directory=.gitignore"]
        assert counted_files(tmp_path) == set(subprocess.check_output(command, cwd=tmp_path, text=True).split())


def test_a_tracked_file_counts_even_if_it_is_ignored_and_a_commit_hides_nothing(bench):
    diff = bench.diff(
        "git init -q; echo '*.lock' > .gitignore; touch a.lock b; git add -f .; git commit -qm first",
        "echo 1 > a.lock; echo 1 > b; git commit -qam second",
    )
    assert statuses(diff) == {"a.lock": "changed", "b": "changed"}


def test_neither_a_link_nor_a_linked_work_tree_leads_back_to_the_original(bench):
    diff = bench.diff(
        """touch a b; ln -s "$PWD/a" absolute; ln -s ../original/b around
        echo shared > ../outside; ln -s ../outside out
        echo "gitdir: $PWD/../main/.git/worktrees/original" > .git; mkdir traces; touch traces/run.trace""",
        "echo 1 > absolute; echo 1 > around; grep -q shared out; test ! -e .git; test ! -e traces",
    )
    assert statuses(diff) == {"a": "changed", "b": "changed"}
    assert (bench.folder / "a").read_text() == (bench.folder / "b").read_text() == ""


def test_a_link_that_a_run_made_into_its_copy_leads_into_the_rebuilt_one(bench):
    assert os.readlink(bench.rebuild(bench.diff("touch a", 'ln -s "$(pwd -P)/a" b')) / "b") == "a"


def test_past_the_limits_the_largest_files_lose_their_content_and_the_list_its_end(bench, monkeypatch):
    monkeypatch.setattr(diffs, "MAX_CHANGED_FILES", 2)
    diff = bench.diff("echo old > big", "seq 1000 > big; echo 1 > small; touch third", limit_mb=0.001)
    assert [(change.name, change.after) for change in diff.files] == [("big", b""), ("small", b"1\n")]
    assert diff.lacks == [
        "3 files changed, and a diff lists only 2",
        "the content of big is not kept: the diff is over its limit of 0.001 MB (max_diff_mb)",
    ]
    assert tree(bench.rebuild(diff)).keys() == {"small"}


def test_an_edit_of_the_original_during_the_run_is_not_taken_for_the_agents(bench):
    diff = bench.diff("echo 1 > a; echo 1 > b", "echo 2 > a; echo 3 | tee ../original/a ../original/b")
    assert statuses(diff) == {"a": "changed"} and "its original was edited" in diff.omission


def test_a_deleted_workspace_is_a_gap(bench):
    assert "could not be read" in bench.diff("touch a", "rm -r ../copy").problem


@pytest.mark.parametrize(
    ("work", "is_exact"),
    [("echo more >> a", True), (f"echo 'key {OTHER_KEY}' > a", False), (f"echo 'key {OTHER_KEY}' >> a", False)],
)
def test_a_rebuild_restores_only_the_secrets_that_the_original_has(bench, work, is_exact):
    diff = redact_diff(bench.diff(f"echo 'key {KEY}' > a", work), Secrets(SecretSettings(), {}))
    assert "sk-ant" not in repr(diff) and (diff.omission is None) == is_exact
    assert (tree(bench.rebuild(diff)) == tree(bench.copy.folder)) == is_exact


@pytest.mark.parametrize("status", ["added", "deleted"])
@pytest.mark.parametrize(
    "path", ["../outside/kept", "{outside}/kept", "a/../../outside/kept", "out/kept", "", ".GIT/config", "a\0"]
)
def test_a_stored_path_never_leads_out_of_the_folder(bench, path, status):
    bench.diff("mkdir ../outside; echo kept > ../outside/kept; ln -s ../outside out", "true")
    change = FileChange(path.format(outside=bench.path / "outside").encode(), status, after=b"forged")
    with pytest.raises(TracekitError, match="the stored diff has the path"):
        bench.rebuild(Diff([change]))
    assert tree(bench.path / "outside") == {"kept": (b"kept\n", False)}


def test_a_very_deep_stored_path_is_refused(bench):
    bench.diff("touch a", "true")
    with pytest.raises(TracekitError, match="folders deep"):
        bench.rebuild(Diff([FileChange(b"d/" * 1500 + b"file", "added")]))


def test_nothing_is_written_through_a_stored_link(bench):
    bench.diff("mkdir ../outside; echo kept > ../outside/kept", "true")
    changes = [
        FileChange(b"file", "added", "link", after=b"../outside/kept"),
        FileChange(b"file", "changed", after=b"forged"),
        FileChange(b"folder", "added", "link", after=b"../outside"),
        FileChange(b"folder/new/file", "added", after=b"forged"),
    ]
    with pytest.raises(TracekitError, match="goes through a link"):
        bench.rebuild(Diff(changes))
    assert os.listdir(bench.path / "outside") == ["kept"] and (bench.path / "outside/kept").read_text() == "kept\n"


NUMBERS = b"".join(b"%d\n" % number for number in range(3000))


@pytest.mark.parametrize(
    ("before", "after", "added"),
    [
        (b"add\n-\n\nsub\n+\n", b"add\n+\n\nsub\n-\n", ["+", "-"]),
        (b"a\nb", b"\xef\xbb\xbfa\r\nb\r\nc", ["c"]),
        (b"a\n", b"a\na\n", ["a"]),
        (b"a\nb\n", b"a\n", []),
        (NUMBERS, b"first\n" + NUMBERS + b"7\n", ["first", "7"]),
    ],
    ids=["swapped", "line ends", "repeated", "removed", "long"],
)
def test_added_lines_are_those_that_the_earlier_version_lacks(before, after, added):
    assert added_lines(FileChange(b"a", "changed", before=before, after=after)) == added
