"""A gate's report as JUnit XML: one test per kind of failure."""

from typing import get_args
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from dsdiff_ops.model import Report
from dsdiff_ops.model.wording import printable
from dsdiff_ops.synthetic.rules import PRIVACY, Failure

_CHECKED_BY = {"collapsed": "novelty", "utility": "utility", "suite": "checks"}
_CHECKED_BY |= dict.fromkeys(PRIVACY, "privacy") | dict.fromkeys(("key", "cardinality", "sequence"), "structure")


def to_junit(report: Report) -> bytes:
    suite = Element("testsuite", name=printable(f"dsdiff gate {report.monitor}"))
    if record := report.record:
        properties = SubElement(suite, "properties")
        stated = [("preset", record.preset), ("version", record.version), ("seed", str(record.seed))]
        stated += [("waiver", one) for one in record.waivers] + [("not checked", one) for one in record.not_checked]
        for key, text in stated + [(f"{side} digest", digest) for side, digest in record.digests.items()]:
            SubElement(properties, "property", name=printable(key), value=printable(text))
    is_flat = "structure" not in report.engines or report.engines["structure"].status == "skipped"
    kinds = [kind for kind in get_args(Failure) if not (is_flat and _CHECKED_BY.get(kind) == "structure")]
    for kind in ("schema", *kinds, *["suite"] * ("checks" in report.engines)):
        case = SubElement(suite, "testcase", classname="dsdiff.gate", name=kind)
        state = report.engines.get(_CHECKED_BY.get(kind, "fidelity"))
        if failures := [printable(finding.text) for finding in report.deciding if finding.kind == kind]:
            SubElement(case, "failure", message=failures[0]).text = "\n".join(failures)
        elif kind != "schema" and (report.verdict == "inconclusive" or state is None or state.status == "failed"):
            SubElement(case, "error", message=printable(report.error or report.lead))
        elif kind != "schema" and state and state.status == "skipped":
            SubElement(case, "skipped", message=printable(state.reason or ""))
        elif (
            kind in ("membership", "inference")
            and report.record
            and kind not in {one.kind for one in report.record.checks}
        ):
            SubElement(case, "skipped", message="It needs a holdout, or columns that this table lacks.")
        if warnings := [printable(finding.text) for finding in report.warnings if finding.kind == kind]:
            SubElement(case, "system-out").text = "\n".join(f"Warning: {text}" for text in warnings)
    suite.set("tests", str(len(suite.findall("testcase"))))
    for total, tag in (("failures", "failure"), ("errors", "error"), ("skipped", "skipped")):
        suite.set(total, str(len(suite.findall(f"testcase/{tag}"))))
    root = Element("testsuites")
    root.append(suite)
    indent(root)
    return tostring(root, "utf-8", xml_declaration=True)
