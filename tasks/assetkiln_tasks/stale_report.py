"""Lets a report know that a build came after it. A folder with no report costs one failed open."""

import os
from contextlib import suppress

from assetkiln.config import Config
from assetkiln.engine.publish import OutputFolder
from assetkiln.engine.state import write_whole
from assetkiln_tasks.judgement import judge


def mark_report(config: Config, folder: OutputFolder) -> None:
    """For the holder of the folder's lock. A report that cannot be written to fails no build."""
    path = os.path.join(folder.path, "report", "status.js")
    with suppress(OSError):
        with open(path, "rb") as file:
            content = file.read()
        from assetkiln.report import status

        overruns = judge(config, folder, remember=True).overruns
        failed = sum(entry.failed for entry in folder.state.entries.values())
        latest = status.first_line(folder.state.manifest, overruns)
        if (wanted := status.updated(content, latest, failed, len(overruns))) != content:
            write_whole(path, [wanted], os.path.join(folder.private, "report.new"))
