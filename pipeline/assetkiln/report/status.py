"""report/status.js, by which a report says that a later build has left it behind.

A page that is opened from a file cannot read the manifest, so each build tells it. The first line
names the build that the report shows, and a notice follows while that is not the latest.
"""

from collections.abc import Iterable

import msgspec
from blake3 import blake3

from assetkiln.report.markup import SIGNATURE
from assetkiln.units import count


def first_line(manifest_digest: str, overruns: Iterable[object]) -> bytes:
    """A changed budget changes the verdict, though not the manifest."""
    build = blake3(msgspec.json.encode([manifest_digest, *map(str, overruns)])).hexdigest(16)
    return f"/* {SIGNATURE} {build} */\n".encode()


def updated(content: bytes, latest: bytes, failed: int, overruns: int) -> bytes:
    """The file's content after a build whose `first_line` is `latest`."""
    shown = content[: len(latest)]
    if SIGNATURE.encode() not in shown:
        return content
    if shown == latest:
        return shown
    troubles = [f"{count(failed, 'asset')} failed"] * bool(failed)
    troubles += [f"{count(overruns, 'budget')} exceeded"] * bool(overruns)
    message = (
        "This report is older than the folder's last build"
        + (f" ({', '.join(troubles)})" if troubles else "")
        + ". Run “assetkiln report”, or build with --report."
    )
    return b"%sreportIsOld(%s);\n" % (shown, msgspec.json.encode(message))
