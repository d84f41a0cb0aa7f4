"""A build as JUnit XML: a suite for each kind and a case for each asset, with no times.

An asset that failed to build is an `error`, and one over its budget is a `failure`.
"""

import re
from collections.abc import Iterable, Sequence
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from assetkiln.budgets import Overrun
from assetkiln.model import Record
from assetkiln.report.figures import by_kind

_NOT_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")


def junit(records: Iterable[Record], overruns: Sequence[Overrun]) -> bytes:
    over: dict[tuple[bool, str], list[str]] = {}
    for overrun in overruns:
        over.setdefault((overrun.total, overrun.subject), []).append(str(overrun))

    root = Element("testsuites", name="assetkiln")
    for kind, members in by_kind(records).items():
        suite = SubElement(root, "testsuite", name=kind)
        for record in members:
            case = SubElement(suite, "testcase", classname=kind, name=record.source)
            errors = [d.message for d in record.diagnostics if d.level == "error"]
            _add_problem(case, "error", "build", errors)
            _add_problem(case, "failure", "budget", over.get((False, record.source), []))
            if notes := [
                f"{d.level}: {d.message}" for d in record.diagnostics if d.level != "error"
            ]:
                SubElement(case, "system-out").text = "\n".join(notes)
    if totals := {subject: messages for (total, subject), messages in over.items() if total}:
        suite = SubElement(root, "testsuite", name="budget.total")
        for subject, messages in totals.items():
            case = SubElement(suite, "testcase", classname="budget.total", name=subject)
            _add_problem(case, "failure", "budget", messages)

    for group in (root, *root):
        for name, tag in (("tests", "testcase"), ("failures", "failure"), ("errors", "error")):
            group.set(name, str(sum(1 for _ in group.iter(tag))))
    indent(root)
    text = _NOT_XML.sub("\ufffd", tostring(root, encoding="unicode"))
    return f'<?xml version="1.0" encoding="UTF-8"?>\n{text}\n'.encode()


def _add_problem(case: Element, tag: str, sort: str, messages: Sequence[str]) -> None:
    if messages:
        first_line = messages[0].partition("\n")[0]
        SubElement(case, tag, type=sort, message=first_line).text = "\n".join(messages)
