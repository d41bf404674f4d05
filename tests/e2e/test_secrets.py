"""What the mask finds and what it leaves, as a bundle shows it."""

import json
import re
import struct
import subprocess

import pytest
from bundles import pack
from harness import Project

# Made-up secrets, each with what stands before and after it.
SHAPES = [
    ("token ", "ghp_" + "a1" * 18, "."),
    ("", "github_pat_" + "B2_" * 20, ""),
    ("(", "glpat-" + "c3-" * 7, ")"),
    ("", "hf_" + "d4" * 17, ""),
    ("key=", "sk-" + "proj-" + "e5" * 20, ""),
    ("", "xoxb-" + "1234567890-f6f6f6", ""),
    ("", "AKIA" + "G7" * 8, ""),
    ("", "eyJ" + "h8" * 8 + ".eyJ" + "h8" * 8 + ".signed", ""),
    ("Authorization: Bearer ", "i9" * 12, ""),
    ("{'Authorization': 'Basic ", "dXNlcjpqMGowajA=", "'}"),
    ("pip install -i https://", "ci:k1k1k1", "@example.com/simple"),
    ("GET /model?access_token=", "l2" * 8, "&page=2"),
    ("login --password=", "m3m3m3", " --user me"),
    ("login --password ", "q7q7q7", " --user me"),
    ('{"password": "', "r8r8r8", '"}'),
    ("{'X-Api-Key': '", "s9" * 8, "'}"),
    ("Authorization: Bearer ", "t0t0t0t0", ""),
    ("Cookie: ", "session=u1u1u1u1", ""),
    ("https://", "ci:v2'v2", "@example.com"),
    ("{'OTHER_TOKEN': '", "n4n4n4n4", "'}"),
    ("AWS_SECRET_ACCESS_KEY=", "o5/o5+o5", ""),
    ("-----BEGIN RSA PRIVATE KEY-----", "\n" + "p6" * 32 + "\n", "-----END RSA PRIVATE KEY-----"),
]
HARMLESS = [
    "EOS_TOKEN = tokenizer.eos_token",
    "https://pytorch.org/docs/@latest",
    "task-0123456789abcdef0123456789abcdef",
    "max_new_token=1234",
    "Unexpected token: 'identifier'",
    "HF_TOKEN: environment variable is not set",
    "docker://ubuntu:22.04@sha256:0123abcd",
    "tcp://127.0.0.1:29500,rank0@node1",
    "test_hf_BigBirdForQuestionAnsweringTrainingAMP",
    'ENV_GITHUB_TOKEN = "GITHUB_TOKEN"',
    'eos_token = "endoftext", pad_token="<|padding|>"',
    "connect(password=self.password, token=None)",
    "git clone ssh://git@example.com/torch",
    "http://localhost:8080/user@example.com",
    "test_masked_fill[key=cuda_float16-token=ids]",
]


def elf_header(machine):
    return b"\x7fELF\x02\x01\x01" + bytes(9) + struct.pack("<HH", 4, machine)


def test_planted_secrets_and_huge_cores_stay_out(project):
    exported = dict(HF_TOKEN="plain-words-1", db_password='it\'s "q" \\ & more')
    given = dict(SERVICE_KEY="given-by-flag-2", INDEX="https://ci:in-a-url-3@example.com/x")
    project.env.update(exported)
    project.write(
        "test_a.py",
        f"""
        import json, urllib.parse
        values = [os.environ[name] for name in {[*exported, *given, "MY_AUTH", "LICENCE"]}]
        def test_prints():
            urls = [urllib.parse.quote(value, safe="") for value in values[:2]]
            text = " ".join([*values, repr(values), json.dumps(values), *urls])
            print(text)
            (HOME / "mine.log").write_text(" ".join(values[:2] + values[3:]))
            (HOME / f"{{values[0]}}.log").touch()
            raise RuntimeError("x" * 280 + values[0])
        @pytest.mark.parametrize("value", values[:1])
        def test_named(value): assert False, values[-1]
        """,
    )
    cores = {"core": 62, "gpucore.4242": 224, "innocent.log": 62}
    for name, machine in cores.items():
        with open(project.path / name, "wb") as core:
            core.write(elf_header(machine))
            core.truncate(249 << 30)
    project.write("core.log", "no dump, whatever its name")
    policy = """{ env = { MY_AUTH = 'in-the-policy-4', LICENCE = 'named-by-policy-5' }, bundle = {
        files = { '*.log', 'core*', 'gpucore.*' }, commands = { all = { 'env' } },
        secrets = { 'LICENCE' }, redact = { host = [[\\w+\\.corp\\.example]] },
    } }  -- see build7.corp.example"""
    flags = [f"--env={name}={value}" for name, value in given.items()]
    project.run_once("test_a.py", *flags, *project.policy(policy), expect=1)
    bundle = pack(project)
    planted = (
        "plain-w",
        "& more",
        "%26%20more",
        "by-flag",
        "a-url",
        "the-policy",
        "by-policy",
        "build7",
    )
    assert {secret: bundle.holding(secret) for secret in planted} == dict.fromkeys(planted, [])
    assert "@example.com/x" in bundle.read("files/mine.log") and "files/core.log" in bundle.files
    assert [bundle.left_out[f"files/{name}"] for name in cores] == [
        f"it is a {kind} core dump" for kind in ("CPU", "GPU", "CPU")
    ]
    assert bundle.file.stat().st_size < 1 << 20 and "SERVICE_KEY" in bundle.said
    assert list(project.verdicts("repro.tar.zst").values()) == ["failed", "failed"]
    assert json.loads(bundle.read("report.json"))["totals"]["failed"] == 2
    subprocess.run(["bash", "-n", bundle.top / "repro.sh"], check=True)


def test_a_shell_that_never_knew_the_secret_packs_none_of_it(project):
    project.prelude += "TOKEN = os.environ['CI_TOKEN']\n"
    fault = "print('Memory access fault by GPU', TOKEN); os.abort()"
    project.write_cases("test_a.py", fault, "raise OSError(TOKEN)", "pytest.skip(TOKEN)")
    project.write("test_b.py", "raise OSError(TOKEN)")
    project.write("test_c.py", "pytest.skip(TOKEN, allow_module_level=True)")
    project.write(
        "test_d.py",
        """
        @pytest.mark.parametrize("key", [os.environ["ID_KEY"]])
        def test_named(key): assert False
        """,
    )
    secrets = {name: f"only-inside-{name}" for name in ("CI_TOKEN", "ID_KEY", "ARGUMENT_KEY")}
    project.env.update(secrets)
    policy = project.policy("{ env = { MY_AUTH = 'only-inside-the-policy' } }")
    project.run_once(".", *policy, "--", "-k", "not only-inside-ARGUMENT_KEY", expect=1)
    journal = (project.run_folder / "journal.jsonl").read_text()
    assert "inside-CI_TOKEN" not in journal and "inside-the-policy" not in journal
    for name in secrets:
        del project.env[name]
    assert pack(project).holding("only-inside") == []
    project.outlast("merge", "run", "--out", "all")
    assert pack(project, source="all", out="all.tar.gz").holding("only-inside") == []


def test_a_value_is_hidden_however_it_is_quoted_or_shortened(project):
    project.env.update(
        DB_PASSWORD="Zq9j p'a\"s$s&<w>\\d Zq9j",
        OTHER_PASSWORD="Zq9jpässwördZq9j",
        LONG_KEY="Zq9j1aaaaBBBBccccDDDD/eeeeFFFFgggg1111hhhhZq9j",
        MIXED_PASSWORD='Zq9j"wörd\\Zq9j',
        BRIEF_PASSWORD="Zq9j'hunter-Zq9j",
        CONNECTION="Server=h;Uid=a;Pwd=Zq9jodbc;",
        SIMILAR_KEY="Zq9j1aaaaBBBBccccDDDD.Zq9j.and.then.quite.another.end",
    )
    project.write("conftest.py", "def pytest_addoption(parser): parser.addoption('--hub-token')")
    project.write(
        "test_a.py",
        """
        import html, json, shlex, subprocess, urllib.parse as url
        def test_prints(pytestconfig):
            subprocess.run(["bash", "-c", "export -p; set"])
            print(pytestconfig.getoption("--hub-token"))
            for value in os.environ.values():
                print(value, value.encode(), ascii(value), json.dumps(value), shlex.quote(value))
                print(url.quote(value), url.quote_plus(value), value[1:] if "DDD" in value else "")
                print(html.escape(value))
            assert os.environ["LONG_KEY"] == "other"
        @pytest.mark.parametrize("brief", [os.environ["BRIEF_PASSWORD"]])
        def test_x(brief, tmp_path):
            print(tmp_path)
            assert f"{brief}@db.example.com:5432/{brief}" == ""
        """,
    )
    project.env["LC_ALL"] = "C.UTF-8"
    project.run_once("test_a.py", "--", "--hub-token", "Zq9j-as-an-argument", expect=1)
    assert pack(project).holding("Zq9j") == []


ASSIGNMENTS = {
    "settings.py": [
        'password: str = "Zq1typed"',
        'API_TOKEN = (\n    "Zq2onthenextline"\n)',
        'os.environ.setdefault("DB_PASSWORD", "Zq3default")',
        'PASSWORD_PROD, user = "", "kept-user"',
        'DB_PASS = "Zq4pass1"; SERVICE_KEY = fast and "Zq5first1" or "Zq6other2"',
        'connect(password="Zq7inacall", host="kept-host")',
        'dispatch_key = "kept-float32"; eos_token = "kept-end"',
        'password = options.get("kept-field")',
    ],
    "app.yaml": ["API_KEY_2: Zq8numbered", "secret: Zq9bare  # kept-remark\r"],
}


def test_assignments_in_the_uncommitted_diff_and_in_policies(project):
    git = project.git_in(project.path)
    project.write_cases("test_a.py", "pass")
    for name in ASSIGNMENTS:
        project.write(name, "")
    git("init", "-q"), git("add", "."), git("commit", "-qm", "first")
    for name, lines in ASSIGNMENTS.items():
        project.write(name, "\n".join(lines) + "\n")
    policy = "{ env = { MY_AUTH = 'Zq-overridden', A_KEY = false and 'Zq-unused1' or 'Zq-used' } }"
    project.run("test_a.py", "--collect-only", *project.policy(policy), "--env", "MY_AUTH=other")
    frozen = "".join(path.read_text() for path in project.run_folder.glob("frozen/*"))
    assert re.findall(r"Zq.*", frozen) == []
    assert frozen.count("kept-") == str(ASSIGNMENTS).count("kept-")


def test_an_option_that_pytest_rejects(project):
    project.write_cases("test_a.py", "pass")
    project.write("pytest.ini", "[pytest]\naddopts = --db-pass=Zq4addopts\n")
    assert "--db-pass=**********" in project.run("test_a.py", expect=2).stderr


def test_a_count_or_a_path_is_no_secret_whatever_its_name(project):
    project.write_cases("test_a.py", "assert os.environ['MAX_NEW_TOKENS'] != '131072'")
    project.env["CLOUD_CREDENTIALS"] = str(project.path / "absent.json")
    project.run_once("test_a.py", "--env", "MAX_NEW_TOKENS=131072", expect=1)
    assert "assert '131072' != '131072'" in pack(project).repro(expect=1)


@pytest.fixture(scope="module")
def printed(tmp_path_factory):
    """A test's output, as a bundle has it."""
    made = Project(tmp_path_factory.mktemp("printed"))
    made.write("lines", "\n".join(["".join(shape) for shape in SHAPES] + HARMLESS))
    made.write_cases("test_a.py", "print((HOME / 'lines').read_text())")
    made.run_once("test_a.py")
    return pack(made).read("output/*")


@pytest.mark.parametrize("before, secret, after", SHAPES)
def test_a_well_known_shape_is_hidden_and_what_is_around_it_is_not(printed, before, secret, after):
    assert secret.strip() not in printed
    assert before + "*" * len(secret) + after in printed.replace("-\n*", "-**").replace(
        "*\n-", "**-"
    )


@pytest.mark.parametrize("line", HARMLESS)
def test_what_only_looks_like_one_is_kept(printed, line):
    assert line in printed


def test_no_cut_leaves_a_part_of_one(project):
    """Neither that of a long output, nor that of the size cap, nor the packer's own pieces."""
    project.env["HF_TOKEN"] = "QZQZQZQZQZQZQZQZQZQZQZQZQZ"
    shape = "ghp_" + "JW" * 18
    project.write_cases("test_a.py", "print((os.environ['HF_TOKEN'] + ' ') * 50_000); assert 0")
    project.write("long.log", f"{project.env['HF_TOKEN']} {shape}\n" * 60_000)
    policy = "{ bundle = { files = { 'long.log' }, max_bytes = '3M' } }"
    project.run_once("test_a.py", *project.policy(policy), expect=1)
    bundle = pack(project)
    assert bundle.files["files/long.log"].keys() >= {"cut", "masked"}
    for text in bundle.read("files/long.log"), bundle.read("output/*"):
        assert "****" in text and not set(text) & set("QZJW")
