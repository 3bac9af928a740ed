"""one-codegen, one-profile and one-infer with vendors' programs, which here only note how they were called."""

import json
import os

import pytest

from commands import assert_error, config_text, succeeded

MOCK = """#!/bin/sh
{{ printf %s '{label}'; for word; do printf '|%s' "$word"; done; echo; }} >> calls
{ending}
"""
SCHEMA = """from onelib import argumentparse
from onelib.argumentparse import DriverName, NormalOption, TargetOption


def command_schema():
    parser = argumentparse.ArgumentParser()
    parser.add_argument("dsp-compile", action=DriverName)  # The program.
    parser.add_argument('--chip', action=TargetOption)
    parser.add_argument("--fast", action=NormalOption, dtype=bool)
    parser.add_argument("--dump-graph", action=NormalOption, dtype=bool)
    parser.add_argument("--output", "-o",
                        action=NormalOption)
    parser.add_argument("--unset", action=NormalOption)
    parser.add_argument("input", action=NormalOption)

    return parser
"""


def install(path, label=None, ending=""):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(MOCK.format(label=label or path.name, ending=ending))
    path.chmod(0o755)


@pytest.fixture(scope="module", autouse=True)
def vendors(one_prefix):
    for name in ("npu-compile", "npu-profile", "npu-infer"):
        install(one_prefix / "bin" / name)
    for name in ("dsp-compile", "dsp-profile", "dsp-run"):
        install(one_prefix / "backends/dsp/v2/bin" / name)
    (one_prefix / "target").mkdir(exist_ok=True)
    (one_prefix / "target/board.ini").write_bytes(b"TARGET=board\r\nBACKEND=npu\r\n")
    folder = one_prefix / "backends/command/npu"
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "codegen.py").write_text(SCHEMA)
    (folder / "profile.py").write_text(SCHEMA.replace("    return", "    if NEW:\n        return"))
    (one_prefix / "target/kit.ini").write_text("TARGET=kit\nBACKEND=dsp\n")
    folder = one_prefix / "backends/command/dsp"
    folder.mkdir(exist_ok=True)
    (folder / "profile.py").write_text(SCHEMA.replace("dsp-compile", "dsp-run").replace("--fast", '--verbose", "-v'))


def calls(folder):
    return (folder / "calls").read_text().splitlines() if (folder / "calls").exists() else []


SINGLE = {"backend": "npu", "command": "-o a  m.circle"}
SEVERAL = {"backends": "npu, dsp", "npu": "-o a m.circle", "dsp": "-O d m.circle"}
BY_SCHEMA = {"input": "my model", "o": "a", "fast": "False", "dump-graph": "True"}
CONFIGS = {
    "single": config_text({"one-codegen": SINGLE}),
    "several": config_text({"one-codegen": SEVERAL, "one-profile": {"backends": "dsp,npu", "npu": "a", "dsp": "d"}}),
    "target": config_text({"one-codegen": SINGLE}, backend={"target": "chip"}),
    "only_target": config_text({"one-profile": {"command": "a"}}, backend={"target": "board"}),
    "schema": config_text({"one-codegen": BY_SCHEMA}, backend={"target": "board"}),
    "no_target": config_text({"one-codegen": BY_SCHEMA}),
    "despite_schema": config_text({"one-codegen": {"command": "-o a m.circle"}}, backend={"target": "board"}),
    "verbose": config_text({"one-profile": {"verbose": True, "input": "m.bin"}}, backend={"target": "kit"}),
    "letter": config_text({"one-profile": {"v": True, "output": "a"}}, backend={"target": "kit"}),
    "bare": '[one-profile]\nbackend=dsp\ncommand=m.bin\n[one-infer]\nbackend=npu\ncommand="a b"\n',
    "misspelt": config_text({"one-codegen": BY_SCHEMA | {"outptu": "b"}}, backend={"target": "board"}),
    "logic": config_text({"one-profile": BY_SCHEMA}, backend={"target": "board"}),
    "infer": config_text({"one-infer": {"driver": "npu-infer", "command": "--quiet -o a --level=1 m.bin"}}),
    "both": config_text({"one-codegen": SEVERAL | {"backend": "npu"}}),
    "lacking": config_text({"one-codegen": {"backends": "npu,dsp", "npu": "a"}}),
    "two_drivers": config_text({"one-infer": {"driver": "dsp-run", "backend": "npu"}}),
}


@pytest.fixture(autouse=True)
def configs(tmp_path):
    for name, text in CONFIGS.items():
        (tmp_path / f"{name}.cfg").write_text(text)


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("one-codegen -b npu -o a m.circle --fast=1 -xyz 2", ["npu-compile|-o|a|m.circle|--fast=1|-xyz|2"]),
        ("onecc codegen -b dsp -- -h -b x -- y", ["dsp-compile|-h|-b|x|--|y"]),
        ("one-profile -b dsp a", ["dsp-profile|a"]),
        ("one-codegen -T board -- m.circle", ["npu-compile|--target|board|m.circle"]),
        ("onecc -C single.cfg", ["npu-compile|-o|a|m.circle"]),
        ("one-codegen -C single.cfg -b npu", ["npu-compile|-o|a|m.circle"]),
        (
            "onecc -C several.cfg",
            ["npu-compile|-o|a|m.circle", "dsp-compile|-O|d|m.circle", "dsp-profile|d", "npu-profile|a"],
        ),
        ("onecc -C several.cfg -b dsp", ["dsp-compile|-O|d|m.circle", "dsp-profile|d"]),
        ("one-codegen -C several.cfg -b dsp -- other", ["dsp-compile|other"]),
        ("onecc -C target.cfg", ["npu-compile|--target|chip|-o|a|m.circle"]),
        ("onecc -C target.cfg -T other", ["npu-compile|--target|other|-o|a|m.circle"]),
        ("one-profile -C only_target.cfg", ["npu-profile|--target|board|a"]),
        ("onecc -C schema.cfg", ["dsp-compile|--chip|board|--dump-graph|--output|a|my model"]),
        ("one-codegen -C no_target.cfg -T board", ["dsp-compile|--chip|board|--dump-graph|--output|a|my model"]),
        ("onecc -C despite_schema.cfg", ["npu-compile|--target|board|-o|a|m.circle"]),
        ("onecc -C verbose.cfg", ["dsp-run|--chip|kit|--verbose|m.bin"]),
        ("one-profile -C letter.cfg", ["dsp-run|--chip|kit|--verbose|--output|a"]),
        ("one-codegen -b dsp -T board a", ["dsp-compile|--target|board|a"]),
        ("one-profile -C bare.cfg", ["dsp-profile|m.bin"]),
        ("one-profile -C bare.cfg -T chip", ["dsp-profile|--target|chip|m.bin"]),
        ("one-infer -C bare.cfg", ['npu-infer|"a|b"']),
        ("one-infer -d dsp-run -- a b", ["dsp-run|a|b"]),
        ("one-infer -b npu", ["npu-infer"]),
        ("onecc -C infer.cfg", ["npu-infer|--quiet|-o|a|--level=1|m.bin"]),
        ("one-infer -C infer.cfg -d dsp-run", ["dsp-run|--quiet|-o|a|--level=1|m.bin"]),
        # The command line wins.
        ("one-codegen -C single.cfg -o b", ["npu-compile|-o|b|m.circle"]),
        ("one-codegen -C single.cfg -- -o b n.circle", ["npu-compile|-o|b|n.circle"]),
        ("onecc profile -C bare.cfg -b dsp -- n.bin", ["dsp-profile|n.bin"]),
        ("onecc profile -C several.cfg -b npu -- n.bin", ["npu-profile|n.bin"]),
        ("one-infer -C infer.cfg -- -o b --level 2 --quiet", ["npu-infer|-o|b|--level|2|--quiet|m.bin"]),
    ],
)
def test_a_program_gets_its_arguments(one, tmp_path, line, expected):
    succeeded(one(line))
    assert calls(tmp_path) == expected


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("one-codegen a", "it needs the option 'backend', or a target"),
        ("one-codegen -b npu", "no arguments for the backend 'npu'"),
        ("one-codegen -b absent a", "there is no program 'absent-compile'"),
        ("one-codegen -b ./npu a", "must be a name, not a path"),
        ("one-codegen -T absent a", "target/absent.ini: cannot open"),
        ("one-codegen -C single.cfg -b dsp", "it has no command for the backend 'dsp'"),
        ("onecc -C several.cfg -b gpu", "it has no command for the backend 'gpu'"),
        ("one-codegen -C several.cfg -- a", "-b must say which one"),
        ("onecc -C both.cfg", "'backend' and 'backends' exclude each other"),
        ("onecc -C lacking.cfg", "no arguments for the backend 'dsp'"),
        ("onecc -C misspelt.cfg", "has no option 'outptu'; did you mean 'output'?"),
        ("onecc -C logic.cfg", "profile.py:16: Hone reads only plain calls"),
        ("onecc -C two_drivers.cfg", "'driver' and 'backend' exclude each other"),
        ("one-infer -- a", "it needs the option 'driver'"),
        ("one-infer -d npu-infer --post-process missing.py", "missing.py: cannot open"),
    ],
)
def test_no_program_starts_if_anything_is_wrong(one, tmp_path, line, message):
    assert_error(one(line), message)
    assert calls(tmp_path) == []


def test_a_workflow_waits_for_several_others_and_may_repeat_a_command(one, tmp_path):
    def step(program, **keys):
        return {"one-cmd": program, "commands": keys}

    runs = {name: step("one-infer", driver="dsp-run", command=name) for name in "ab"}
    content = {
        "workflows": ["run", "time", "make"],
        "run": {"run-after": ["make", "time"], "steps": ["b", "a"], **runs},
        "time": {"run-after": ["make"], "steps": ["t"], "t": step("one-profile", backend="npu", command="a")},
        "make": {"cfg-reference": {"path": "single.cfg"}},
    }
    (tmp_path / "w.json").write_text(json.dumps(content))
    succeeded(one("onecc -W w.json"))
    assert calls(tmp_path) == ["npu-compile|-o|a|m.circle", "npu-profile|a", "dsp-run|b", "dsp-run|a"]


def test_arguments_meet_no_shell(one, tmp_path):
    words = ["$(touch${IFS}made)", "`touch${IFS}made`", "a;b", ">made", "*", "'", "$HOME"]
    (tmp_path / "c.cfg").write_text(config_text({"one-codegen": {"backend": "npu", "command": " ".join(words)}}))
    succeeded(one("onecc -C c.cfg"))
    succeeded(one("one-codegen -b npu --", "two words", "", *words))
    assert calls(tmp_path) == ["|".join(["npu-compile", *words]), "|".join(["npu-compile", "two words", "", *words])]
    assert not (tmp_path / "made").exists()


def test_programs_are_sought_beside_hone_then_among_its_backends_then_on_the_path(one, one_prefix, tmp_path):
    places = [one_prefix / "bin", one_prefix / "backends/sought", tmp_path / "tools"]
    for place in places:
        install(place / "sought-compile", place.name)
    for place in places:
        succeeded(one("one-codegen -b sought a", env=os.environ | {"PATH": f"{places[2]}:{os.environ['PATH']}"}))
        (place / "sought-compile").chmod(0o644)
    assert calls(tmp_path) == ["bin|a", "sought|a", "tools|a"]


def test_the_config_s_environment_finds_and_reaches_a_program(one, tmp_path):
    install(tmp_path / "tools/own-compile", ending='echo "$SPM_SIZE" >> calls')
    stage = {"one-codegen": {"backend": "own", "command": "a"}}
    (tmp_path / "c.cfg").write_text(config_text(stage, Environment={"PATH": tmp_path / "tools", "SPM_SIZE": "256 KB"}))
    succeeded(one("onecc -C c.cfg"))
    assert calls(tmp_path) == ["own-compile|a", "256 KB"]


@pytest.mark.parametrize(("ending", "status", "message"), [("exit 7", 7, "status 7"), ("kill $$", 143, "signal 15")])
def test_a_program_that_fails_ends_the_build_with_its_status(one, one_prefix, tmp_path, ending, status, message):
    install(one_prefix / "bin/bad-compile", ending=f"echo complaint >&2; {ending}")
    stages = {"one-codegen": {"backend": "bad", "command": "a"}, "one-profile": SINGLE}
    (tmp_path / "c.cfg").write_text(config_text(stages))
    result = one("onecc -C c.cfg")
    assert result.returncode == status and result.stderr.startswith("complaint\nerror: ") and message in result.stderr
    assert calls(tmp_path) == ["bad-compile|a"]


def test_a_python_script_follows_the_driver(one, tmp_path):
    (tmp_path / "after.py").write_text("import sys\nprint(open('calls').read().strip(), sys.argv[1:])")
    assert (
        succeeded(one("one-infer -d npu-infer --post-process", "after.py x y", "--", "a")) == "npu-infer|a ['x', 'y']\n"
    )
