"""A certificate authority for one recording. Its key is never written down."""

import ssl
import tempfile
from datetime import UTC, datetime, timedelta
from pathlib import Path

import trustme

from tracekit.record.proxy.outbound import CA_VARIABLES, trusted_files


class Authority:
    def __init__(self) -> None:
        self._ca = trustme.CA(path_length=0, organization_name="tracekit")
        self._contexts: dict[str, ssl.SSLContext] = {}
        self._folder = tempfile.TemporaryDirectory(prefix="tracekit-")
        self._bundle = Path(self._folder.name, "ca.pem")
        # These variables replace a client's roots, which it still needs for the hosts that are only tunnelled.
        roots = [Path(path).read_bytes() for path in trusted_files()]
        self._bundle.write_bytes(b"\n".join([self._ca.cert_pem.bytes(), *roots]))

    @property
    def variables(self) -> dict[str, str]:
        """What makes a process trust it."""
        return dict.fromkeys(CA_VARIABLES, str(self._bundle))

    def context(self, host: str) -> ssl.SSLContext:
        """For answering as `host`."""
        if host not in self._contexts:
            context, now = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER), datetime.now(UTC)
            context.set_alpn_protocols(["http/1.1"])
            # macOS refuses a certificate that is valid for much longer.
            leaf = self._ca.issue_cert(host, not_before=now - timedelta(days=1), not_after=now + timedelta(days=365))
            leaf.configure_cert(context)
            self._contexts[host] = context
        return self._contexts[host]

    def close(self) -> None:
        self._folder.cleanup()
