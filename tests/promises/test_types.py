"""What programs and exported files rely on in the public types, beyond their names."""

import json
import pkgutil

import tracekit
from tests.support.chat import run, said


def test_a_part_is_exported_and_imported_as_its_kind_and_then_its_text(tk):
    tk.add(run({**said("Hello"), "reasoning_content": "Be polite."}))
    exported = json.loads(tk("export", "--to", "chat", status=0).stdout)
    assert exported["tracekit"]["timeline"][-1]["parts"] == [["reasoning", "Be polite."]]

    tk.add({"messages": [said("Hi")], "tracekit": {"timeline": [{"parts": [["refusal", "No."]]}]}})
    [part] = tk.transcripts()[-1].messages[0].parts
    assert (part.kind, part.text) == ("refusal", "No.")


def test_no_module_hides_a_public_name():
    """Importing `tracekit.NAME` would replace the attribute of that name."""
    modules = {module.name for module in pkgutil.iter_modules(tracekit.__path__)}
    assert modules.isdisjoint(tracekit.__all__)
