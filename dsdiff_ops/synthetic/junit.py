"""A gate's report as JUnit XML: one test per kind of failure."""

from typing import get_args
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from dsdiff_ops.model import Report
from dsdiff_ops.model.wording import printable
from dsdiff_ops.synthetic.rules import Failure

_CHECKED_BY = {"collapsed": "novelty", "memorised": "novelty", "utility": "utility", "suite": "checks"}


def to_junit(report: Report) -> bytes:
    suite = Element("testsuite", name=printable(f"dsdiff gate {report.monitor}"))
    for kind in ("schema", *get_args(Failure), *["suite"] * ("checks" in report.engines)):
        case = SubElement(suite, "testcase", classname="dsdiff.gate", name=kind)
        state = report.engines.get(_CHECKED_BY.get(kind, "fidelity"))
        if failures := [printable(finding.text) for finding in report.deciding if finding.kind == kind]:
            SubElement(case, "failure", message=failures[0]).text = "\n".join(failures)
        elif kind != "schema" and (report.verdict == "inconclusive" or state is None or state.status == "failed"):
            SubElement(case, "error", message=printable(report.error or report.lead))
        elif kind != "schema" and state and state.status == "skipped":
            SubElement(case, "skipped", message=printable(state.reason or ""))
        if warnings := [printable(finding.text) for finding in report.warnings if finding.kind == kind]:
            SubElement(case, "system-out").text = "\n".join(f"Warning: {text}" for text in warnings)
    suite.set("tests", str(len(suite)))
    for total, tag in (("failures", "failure"), ("errors", "error"), ("skipped", "skipped")):
        suite.set(total, str(len(suite.findall(f"testcase/{tag}"))))
    root = Element("testsuites")
    root.append(suite)
    indent(root)
    return tostring(root, "utf-8", xml_declaration=True)
