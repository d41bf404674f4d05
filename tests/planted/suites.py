"""Writes a fault's file of tests. The seed decides their names and their order."""

import random
import subprocess
import textwrap
from dataclasses import dataclass

from faults import Fault
from library import KERNELS

OPERATORS = "add addmm cat conv cumsum erf gather norm pad pool scatter softmax sort topk".split()
SHAPES = "batched broadcast empty large strided transposed".split()
DTYPES = "float16 bfloat16 float32 float64 int32".split()
SAMPLES = 12

PYTEST = """\
import ctypes, pytest
from library import *
culprits_run = set()
"""

INDUCTOR = """\
import torch
from torch._inductor import config
from torch.testing._internal.common_utils import TestCase, run_tests

class Compiled(TestCase):
    def test_eager(self):
        self.assertEqual(torch.relu(torch.tensor(-1.0)), 0)

    @config.patch({{"cpp.inject_relu_bug_TESTING_ONLY": {bug!r}}})
    def test_{name}(self):
        def function(x):
            return torch.relu(x * {factor}) + 1
        x = torch.linspace(-1, 1, 64)
        self.assertEqual(torch.compile(function)(x), function(x))

if __name__ == "__main__":
    run_tests()
"""

OPINFO = """\
import ctypes, torch
from torch.testing._internal.common_device_type import instantiate_device_type_tests, ops
from torch.testing._internal.common_dtype import floating_types
from torch.testing._internal.common_utils import TestCase, run_tests
from torch.testing._internal.opinfo.core import OpInfo, SampleInput

def samples(op, device, dtype, requires_grad, **options):
    for length in range({samples}):
        yield SampleInput(torch.ones(length, device=device, dtype=dtype))

def faulty(x):
    if len(x) == {sample}:
        {body}
    return x.clone()

OPS = [
    OpInfo(name, op=op, dtypes=floating_types(), sample_inputs_func=samples)
    for name, op in (("clone", torch.clone), ("{name}", faulty))
]

class TestOps(TestCase):
    @ops(OPS, allowed_dtypes=[torch.float32])
    def test_same(self, device, dtype, op):
        for sample in op.sample_inputs(device, dtype):
            self.assertEqual(op(sample.input), sample.input)

instantiate_device_type_tests(TestOps, globals(), only_for="cpu")

if __name__ == "__main__":
    run_tests()
"""


@dataclass
class Planted:
    fault: Fault
    target: str
    nodes: list  # those that have the fault
    answer: dict


def draw_cases(fault, draw):
    """Names and roles, in order. The first test that has the fault comes after its culprits."""
    if fault.form == "dtypes":
        names = [f"{op}_{dtype}" for op in draw.sample(OPERATORS, 4) for dtype in DTYPES]
        return [(name, "faulty" if name.endswith("bfloat16") else "pass") for name in names]
    count = draw.randint(20, 40) if fault.culprits else draw.randint(5, 10)
    names = draw.sample([f"{op}_{shape}" for op in OPERATORS for shape in SHAPES], count)
    roles = ["culprit"] * fault.culprits + ["faulty"] * fault.tests
    places = dict(zip(sorted(draw.sample(range(count), len(roles))), roles))
    return [(name, places.get(place, "pass")) for place, name in enumerate(names)]


def write_pytest(project, fault, draw):
    target, text, nodes = f"test_{fault.name}.py", PYTEST, []
    for name, role in draw_cases(fault, draw):
        bodies = {"faulty": fault.body, "culprit": f"culprits_run.add({name!r})", "pass": "pass"}
        text += f"\ndef test_{name}():\n{textwrap.indent(bodies[role], '    ')}\n"
        nodes.append((f"{target}::test_{name}", role))
    (project.path / target).write_text(text)
    return target, nodes, {}


def write_gtest(project, fault, draw):
    target, plan, nodes = project.program("planted_test", fault.name), "", []
    kernel = KERNELS.get(fault.answer.get("kernel"), "none")
    for name, role in draw_cases(fault, draw):
        plan += f"Library {name} {fault.body if role == 'faulty' else role} {kernel}\n"
        nodes.append((f"{target}::Library.{name}", role))
    project.write(f"{target}.plan", plan)
    return target, nodes, {}


def write_pytorch(project, fault, draw):
    target, name = f"test/test_{fault.name}.py", draw.choice(OPERATORS)
    if fault.form == "inductor":
        answer, node = {}, f"Compiled::test_{name}"
        text = INDUCTOR.format(name=name, bug=fault.body, factor=draw.randint(2, 9))
    else:
        answer = dict(sample=draw.randrange(1, SAMPLES))
        node = f"TestOpsCPU::test_same_{name}_cpu_float32"
        text = OPINFO.format(name=name, body=fault.body, samples=SAMPLES, **answer)
    (project.path / "test").mkdir(exist_ok=True)
    (project.path / target).write_text(text)
    return target, [(f"{target}::{node}", "faulty")], answer


def as_logged(kernel, hip):
    """HIP 5 and 6 log a kernel's symbol. HIP 7 demangles it."""
    if hip < 7:
        return KERNELS[kernel]
    return subprocess.check_output(["c++filt", KERNELS[kernel]], text=True).strip()


def plant(project, run, fault, seed):
    write = dict(pytest=write_pytest, gtest=write_gtest, pytorch=write_pytorch)[run.suite]
    target, roles, answer = write(project, fault, random.Random(f"{seed} {fault.name}"))
    nodes = [node for node, role in roles if role == "faulty"]
    answer.update(fault.answer, tests=len(nodes), reproduces="alone" if fault.rate else "no")
    if fault.culprits:
        culprits = [node for node, role in roles if role == "culprit"]
        answer.update(reproduces="after-others", culprits=culprits)
    if "kernel" in answer:
        answer["kernel"] = as_logged(answer["kernel"], run.hip)
    return Planted(fault, target, nodes, answer)
