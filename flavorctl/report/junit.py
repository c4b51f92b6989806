"""Write a verify run as JUnit XML, with a suite for each flavor and a test case for each boot."""

from collections import Counter
from xml.etree import ElementTree
from xml.etree.ElementTree import Element, SubElement

from flavorctl.report.page import visible
from flavorctl.verify import Check, VerifyOutcome


def junit_xml(outcome: VerifyOutcome) -> str:
    """All text goes through `visible`, as XML cannot hold control characters even when escaped."""
    root = Element("testsuites", name="flavorctl verify")
    for result in outcome.results:
        suite = SubElement(root, "testsuite", name=visible(result.own.flavor))
        suite.extend([_case(outcome, check) for check in result.checks])
    if outcome.faults:
        suite = SubElement(root, "testsuite", name="flavorctl verify")
        for fault in map(visible, outcome.faults):
            SubElement(SubElement(suite, "testcase", classname="flavorctl verify", name=fault), "error", message=fault)
    for element in (root, *root):
        tags = Counter(each.tag for each in element.iter())
        totals = {"tests": "testcase", "failures": "failure", "errors": "error", "skipped": "skipped"}
        element.attrib |= {name: str(tags[tag]) for name, tag in totals.items()}
    ElementTree.indent(root)
    return ElementTree.tostring(root, "us-ascii", xml_declaration=True).decode() + "\n"  # type: ignore[no-any-return]


def _case(outcome: VerifyOutcome, check: Check) -> Element:
    case = Element("testcase", classname=visible(check.flavor), name=visible(check.title), time=f"{check.seconds:.3f}")
    if check.status == "passed":
        SubElement(case, "system-out").text = visible(check.reason)
        return case
    tag = "failure" if check.status == "failed" else "error" if outcome.fails_for_being_skipped(check) else "skipped"
    details = [*check.explanation, *([f"fix: {check.fix}"] if check.fix else [])]
    SubElement(case, tag, message=visible(check.reason or "dry run")).text = "\n".join(map(visible, details))
    return case
