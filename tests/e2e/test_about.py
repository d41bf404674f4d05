"""The version, the manual page and the completions, each read by the program that it is for."""

import re
import subprocess

import pytest


def generate(project, what):
    return project.write("_outlast", project.outlast("generate", what).stdout)


def test_the_version_names_the_libraries(project):
    first, *libraries = project.outlast("--version").stdout.splitlines()
    assert re.fullmatch(r"outlast \d+\.\d+\.\d+", first)
    for package, name in ("liblua5.4-dev", "Lua"), ("libarchive-dev", "libarchive"):
        asked = ["dpkg-query", "-W", "-f", "${source:Upstream-Version}", package]
        assert f"  {name} {subprocess.check_output(asked, text=True)}" in libraries


def test_the_manual_has_every_command_and_flag(project):
    command = ["groff", "-man", "-ww", "-Tascii", "-P-cbou", generate(project, "man")]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    assert done.stderr == "" and "128+N" in done.stdout
    for name in re.findall(r"^   ([a-z]+)  +[A-Z]", project.outlast("--help").stdout, re.M):
        section = re.search(rf"^   outlast {name}\n(.*?)^ {{0,3}}\S", done.stdout, re.M | re.S)[1]
        for flag in re.findall(r"^   (--[a-z-]+)", project.outlast(name, "--help").stdout, re.M):
            assert flag in section


BASH = """
    source ./_outlast; read -ra COMP_WORDS <<< "$0"; COMP_CWORD=$((${#COMP_WORDS[@]} - 1))
    _outlast; echo "${COMPREPLY[@]}"
"""
ZSH = """
    zmodload zsh/zpty; zpty shell zsh -f
    zpty -w shell 'fpath=($PWD $fpath); autoload compinit; compinit -uD'
    zpty -w shell 'outlast() { echo $@[-1] > completed; exit }'
    zpty -w shell "$0"$'\t'; zpty -r shell > /dev/null; cat completed
"""
SHELLS = {
    "bash": ["bash", "-c", BASH],
    "zsh": ["zsh", "-fc", ZSH],
    "fish": ["fish", "-N", "-c", "source ./_outlast; complete -C $argv[1] | cut -f 1"],
}


@pytest.mark.parametrize("shell", SHELLS)
@pytest.mark.parametrize(
    "typed, offered",
    [("expe", "experiment"), ("run --per-t", "--per-test-timeout"), ("report --format ht", "html")],
)
def test_a_shell_completes_commands_flags_and_choices(project, shell, typed, offered):
    generate(project, shell)
    command = [*SHELLS[shell], "outlast " + typed]
    env = {**project.env, "HOME": str(project.path)}
    said = subprocess.check_output(command, cwd=project.path, env=env, text=True, timeout=60)
    assert said.split() == [offered]
