"""The run of `tests.importers.samples` in every importer's format, as a list of records that a test can alter."""

from tests.importers import samples
from tests.importers.agent_samples import AGENT_SAMPLES
from tests.importers.samples import BODIES, LINE_SAMPLES, URL, at, otlp

_HAR_ENTRIES = [
    {
        "startedDateTime": at(second),
        "request": {"method": "POST", "url": URL, "postData": {"text": request}},
        "response": {"status": 200, "content": {"text": response}},
    }
    for second, (request, response) in enumerate(BODIES)
]
_INTERACTIONS = [
    {
        "request": {"method": "POST", "uri": URL, "body": request},
        "response": {"status": {"code": 200}, "body": {"string": response}},
    }
    for request, response in BODIES
]

LOG_SAMPLES = {name: records for name, records in LINE_SAMPLES.items() if name != "otel-lines"} | {
    "atif": [samples.ATIF],
    "tau2": [samples.TAU2],
    "inspect": [samples.INSPECT],
    "otel": [otlp(*samples.GENAI_SPANS)],
    "har": [{"log": {"version": "1.2", "entries": _HAR_ENTRIES}}],
    "vcr": [{"interactions": _INTERACTIONS}],
    **AGENT_SAMPLES,
}
