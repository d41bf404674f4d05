"""Plain pytest's verdicts, read from its JUnit file, to hold outlast's against."""

import subprocess
from xml.etree import ElementTree


def junit_name(node):
    """How pytest's JUnit writer names a node: dotted, and without the file's extension."""
    address, bracket, parameters = node.partition("[")
    path, *names = address.split("::")
    return ".".join([path.removesuffix(".py").replace("/", "."), *names]) + bracket + parameters


def state_of(case):
    if case.find("failure") is not None:
        return "failed"
    if case.find("error") is not None:
        return "error"
    skipped = case.find("skipped")
    if skipped is not None:
        return "xfailed" if skipped.get("type") == "pytest.xfail" else "skipped"
    return "passed"


def plain_verdicts(project, python, arguments, cwd):
    report = project.path / "plain.xml"
    command = [python, "-m", "pytest", "-q", f"--junitxml={report}", *arguments]
    done = subprocess.run(command, cwd=cwd, env=project.env, capture_output=True, text=True)
    assert done.returncode in (0, 1), done.stdout + done.stderr
    cases = ElementTree.parse(report).iter("testcase")
    return {f"{case.get('classname')}.{case.get('name')}": state_of(case) for case in cases}


def outlast_verdicts(project):
    return {junit_name(node): state for node, state in project.verdicts().items()}
