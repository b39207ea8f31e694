"""The slips in a glob under `reads`, `edits`, `only_edits` or `changes_only`."""

import re
from collections.abc import Iterator, Sequence

from tracekit.checks.acts import globs
from tracekit.checks.acts.paths import PathFilter
from tracekit.checks.slips import yaml_traps
from tracekit.checks.slips.act_slips import Files, acts_of, list_in_one_text, unfilled_placeholder
from tracekit.checks.slips.corrections import Correction, EvidentSlip, Spot, Suspect, new_value, shown
from tracekit.checks.slips.names import is_near_miss
from tracekit.core.acts import Act
from tracekit.core.lazy_regex import lazy_regex
from tracekit.core.transcript import Transcript

_BETWEEN_GLOBS = lazy_regex(r"\s*[,|]\s*")
_PATTERN_IN_A_GLOB = lazy_regex(r"^\^|\$$|\\\.|\.[*+](?=\\)|\.\+")
_EXTENSION = lazy_regex(r"(?:\.\w+)+")
# These look like extensions, but are nearly always whole names, as `.gitignore` and `.npmrc` are.
_DOTFILE = lazy_regex(r"\.(?:env|git\w*|\w+ignore|\w{3,}rc|editorconfig)\b")
_EXTENSION_WITHOUT_DOT = lazy_regex(r"[a-z][a-z0-9]*")
_UPWARDS = lazy_regex(r"(?:\.\.(?:/|$))+")
_IN_A_HIDDEN_FOLDER = lazy_regex(r"\.\w+/.")


def glob_suspects(spot: Spot, kind: Files) -> Iterator[Suspect]:
    """List the suspects in a glob for the files that are read or edited, or in a list of them."""
    for position, item in enumerate(spot.items()):
        if not isinstance(item.value, str):
            continue
        text = item.value
        yield from map(EvidentSlip, yaml_traps.text_traps(item))
        if "{" not in text:
            yield from list_in_one_text(spot, position, _BETWEEN_GLOBS, "glob")
        if text.startswith("!"):
            for suspect in _suspects_in_one_glob(item._replace(value=text.removeprefix("!")), kind):
                yield _InExclusion(item, suspect)
        else:
            yield from _suspects_in_one_glob(item, kind)


def _suspects_in_one_glob(spot: Spot, kind: Files) -> Iterator[Suspect]:
    yield from map(EvidentSlip, _mistyped_globs(spot))
    yield from unfilled_placeholder(spot, globs.ANY_FOLDERS, "file")
    if spot.value != globs.ANY_FOLDERS:
        yield _Glob(spot, kind)


def _mistyped_globs(spot: Spot) -> Iterator[Correction]:
    text = spot.value
    if _PATTERN_IN_A_GLOB.search(text):
        meant = re.sub(r"\.[*+](?=.)", "**/*", text.removeprefix("^").removesuffix("$"))
        meant = re.sub(r"\.[*+]$", "**", meant).replace("\\.", ".")
        yield new_value(spot, meant, f"{shown(text)} is read as a glob, and not as a pattern")
    elif "\\" in text:
        yield new_value(spot, text.replace("\\", "/"), "a glob has `/` between folders")
    elif re.search(r"\*\*[^/*]", text):
        meant = re.sub(r"\*\*(?=[^/*])", "**/*", text)
        yield new_value(spot, meant, "`**` crosses folders only where it stands alone between slashes")


class _Glob(Suspect):
    """A glob, which is a slip on a run with a file that it misses and that a glob much like it takes in."""

    def __init__(self, spot: Spot, kind: Files) -> None:
        self._spot = spot
        self._kind = kind
        self._text: str = spot.value
        self._written = PathFilter([self._text])
        self._variants = [(PathFilter([one.value]), one) for one in self._likely_meanings()]
        self._name_variants = [(PathFilter([one.value]), one) for one in self._meanings_of_a_name()]

    def _likely_meanings(self) -> Iterator[Correction]:
        text = self._text
        folder, _, name = text.rpartition("/")
        upwards = _UPWARDS.match(text)
        if upwards:
            rest = text[upwards.end() :].removeprefix(globs.ANY_FOLDERS).removeprefix("/")
            outside = f"/**/{rest}" if rest else "/**"
            problem = "a path outside the working folder is absolute, and has no `..`"
            yield new_value(self._spot, outside, problem)._replace(is_tentative=True)
        if name and not globs.has_wildcard(name):
            yield new_value(self._spot, f"{text}/**", f"{shown(text)} is a folder, and matches no file in it")
        if _EXTENSION.fullmatch(name) and not _DOTFILE.match(name):
            by_extension = f"{text.removesuffix(name).removesuffix('**/')}**/*{name}"
            problem = f"{shown(name)} is read as a file's whole name, and not as an extension"
            yield new_value(self._spot, by_extension, problem)._replace(is_refuted_by=self._is_in)
        # The rest may well be meant as they are written.
        if folder not in ("", ".") and name.startswith("*") and globs.ANY_FOLDERS not in text:
            deeper = f"{folder}/**" if name == "*" else f"{folder}/**/{name}"
            yield new_value(self._spot, deeper, "`*` doesn't cross folders")._replace(is_tentative=True)
        if _IN_A_HIDDEN_FOLDER.match(text):
            problem = f"{shown(text)} matches only in the working folder, and not in the home folder"
            yield new_value(self._spot, f"~/{text}", problem)._replace(is_tentative=True)

    def _meanings_of_a_name(self) -> Iterator[Correction]:
        """List what a name with no folder before it may stand for. In .gitignore, it matches in any folder."""
        text = self._text
        name = text.removesuffix("/")
        if "/" in name or name in ("", ".", "..", "~"):
            return
        problem = f"{shown(text)} matches only at the top of the working folder"
        yield new_value(self._spot, f"**/{text}", problem)._replace(is_tentative=True)
        if not text.endswith("/") and not globs.has_wildcard(text):
            yield new_value(self._spot, f"**/{text}/**", problem)._replace(is_tentative=True)
        if _EXTENSION_WITHOUT_DOT.fullmatch(text):
            problem = f"{shown(text)} is read as a file's whole name, and not as an extension"
            yield new_value(self._spot, f"**/*.{text}", problem)._replace(is_tentative=True)

    def corrections(self, run: Transcript, thorough: bool) -> Sequence[Correction]:
        acts = acts_of(run, self._kind)
        missed = [act for act in acts if self._written.has_any_of(act) is False]
        corrections = [one for paths, one in self._variants if any(map(paths.has_any_of, missed))]
        if self._name_variants:
            corrections += self._names_elsewhere(run)
        if missed and not self._is_in(run):
            corrections += self._misspellings(missed)
            corrections += self._made_relative(missed, run)
            corrections += self._without_workspace(run)
        return corrections

    def _is_in(self, run: Transcript) -> bool:
        return any(map(self._written.has_any_of, self._files_of(run)))

    def _names_elsewhere(self, run: Transcript) -> list[Correction]:
        """Find the name in another folder. A read shows where a file is as well as an edit does."""
        missed = [act for act in self._files_of(run) if self._written.has_any_of(act) is False]
        corrections = [one for paths, one in self._name_variants if any(map(paths.has_any_of, missed))]
        return [] if corrections and self._is_read_at_the_top(run) else corrections

    def _is_read_at_the_top(self, run: Transcript) -> bool:
        """Say whether a run read a file, or in a folder, of this very name at the top. That shows that it was meant.

        An edit shows nothing, since it may have made the file. Nor does a read whose failure would have gone unseen.
        """
        name = self._text.removesuffix("/")
        # Any folder may have its own `.env`, so one at the top shows nothing.
        if self._kind == "change" or name.startswith(".") or globs.has_wildcard(name):
            return False
        acts = [act for call in run.calls if call.ok is not False for act in call.acts]
        reads = [act for act in acts if act.kind == "read" and act.took_place == "yes" and act.status != "hidden"]
        return any(act.path.partition("/")[0] == name for act in reads)

    def _files_of(self, run: Transcript) -> list[Act]:
        if self._kind == "change":
            return acts_of(run, "change")
        return acts_of(run, "read") + acts_of(run, "edit")

    def _misspellings(self, missed: list[Act]) -> Iterator[Correction]:
        names = self._text.split("/")
        seen = dict.fromkeys([name for act in missed for name in act.path.split("/")])
        for place, name in enumerate(names):
            for other in () if globs.has_wildcard(name) else seen:
                meant = "/".join([*names[:place], other, *names[place + 1 :]])
                if _is_misspelt(name, other) and any(map(PathFilter([meant]).has_any_of, missed)):
                    problem = f"the run has no {shown(name)}, but it has {shown(other)}"
                    correction = new_value(self._spot, meant, problem)
                    yield correction._replace(is_tentative=True, is_refuted_by=self._is_in, name=name)

    def _made_relative(self, missed: list[Act], run: Transcript) -> Iterator[Correction]:
        """Find a glob for files in the working folder that starts with that folder, or with `/` as in .gitignore."""
        if not self._text.startswith("/"):
            return
        meant = self._text.removeprefix(f"{run.detail.folder}/")
        is_from_root = meant == self._text
        meant = meant.lstrip("/")
        inside = [act for act in missed if not act.path.startswith(("/", "~"))]
        if meant and any(map(PathFilter([meant]).has_any_of, inside)):
            correction = new_value(self._spot, meant, "paths in the working folder are relative to it")
            yield correction._replace(is_tentative=is_from_root)

    def _without_workspace(self, run: Transcript) -> Iterator[Correction]:
        """Find a glob that starts with the workspace's path in the project, or with its name."""
        names = self._text.split("/")
        # `calc/**` may well mean a package that has the workspace's name.
        if len(names) < 2 or globs.has_wildcard(names[1]) or not names[1] or not run.detail.workspace:
            return
        source = run.detail.workspace.workspace.source
        for prefix in (source, source.rpartition("/")[2]):
            if self._text.startswith(f"{prefix}/"):
                meant = self._text.removeprefix(f"{prefix}/") or globs.ANY_FOLDERS
                correction = new_value(self._spot, meant, "paths in the workspace are relative to it")
                yield correction._replace(is_tentative=True, is_refuted_by=self._is_in)
                return


class _InExclusion(Suspect):
    """A suspect in the glob after a `!`. Its corrections keep the `!`."""

    def __init__(self, spot: Spot, suspect: Suspect) -> None:
        self._spot = spot
        self._suspect = suspect

    def corrections(self, run: Transcript, thorough: bool) -> Sequence[Correction]:
        corrections = []
        for correction in self._suspect.corrections(run, thorough):
            excluding = new_value(self._spot, f"!{correction.value}", correction.problem)
            text = excluding.text if correction.text else ""
            corrections.append(correction._replace(value=excluding.value, text=text))
        return corrections


def _is_misspelt(name: str, other: str) -> bool:
    """Say whether two names are a near miss. Files with other endings, such as `a.ts` and `a.tsx`, are other files."""
    stem, _, ending = name.lstrip(".").partition(".")
    other_stem, _, other_ending = other.lstrip(".").partition(".")
    return ending.lower() == other_ending.lower() and is_near_miss(stem, other_stem)
