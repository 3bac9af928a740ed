"""The public surface is what tests/surface records, and the files there, which releases wrote, still open.

A line of a record may be added, but never changed or removed: a program may depend on it.
"""

import inspect
import re
from pathlib import Path

import numpy as np
import pytest

import hone
from commands import output_of, succeeded
from oracles import assert_agree

ROOT = Path(__file__).resolve().parents[3]
SURFACE = ROOT / "tests/surface"
STORED = SURFACE / "stored"


@pytest.fixture
def assert_recorded(tmp_path):
    def check(name, lines):
        present = tmp_path / name
        present.write_text("".join(f"{line}\n" for line in lines))
        recorded = (SURFACE / name).read_text().splitlines()
        assert [line for line in recorded if line not in lines] == [], "these were promised"
        assert lines == recorded, f"if the additions are meant for good, copy {present} to {SURFACE}"

    return check


def without_comments(header):
    text = output_of("gcc", "-x", "c++", "-fpreprocessed", "-dD", "-E", "-P", "-w", header)
    return " ".join(line for line in text.splitlines() if not line.startswith("#"))


def test_c_declarations(assert_recorded):
    lines = []
    for name in ("hone.h", "backend_plugin.h", "hone_text.h", "tflite_c.h"):
        text = without_comments(ROOT / "include/hone" / name).replace('extern "C" {', "")
        lines += [" ".join(found.split()) for found in re.findall(r"(?:[^;{}]|\{[^}]*\})+;", text)]
    assert_recorded("c_declarations.txt", lines)


def test_c_layouts(assert_recorded, tmp_path):
    """As a binding of another language has them, on a 64-bit machine."""
    declarations = (SURFACE / "c_declarations.txt").read_text()
    calls = ""
    for body, struct in re.findall(r"typedef struct \w+ \{(.*)\} (\w+);", declarations):
        calls += f'printf("\\n{struct} %zu:", sizeof({struct}));'
        for member in body.split(";")[:-1]:
            field = re.search(r"(\w+)(?:\)\(.*|\[.*)?$", re.sub(r"\)\(.*", "", member))[1]
            calls += f'printf(" {field} %zu", offsetof({struct}, {field}));'
    headers = "".join(
        f"#include <{name}.h>\n" for name in ("stdio", "hone/hone_text", "hone/backend_plugin", "hone/tflite_c")
    )
    (tmp_path / "layouts.c").write_text(f"{headers}int main(void) {{ {calls} }}")
    output_of("gcc", "-I", ROOT / "include", tmp_path / "layouts.c", "-o", tmp_path / "layouts")
    assert_recorded("c_layouts.txt", output_of(tmp_path / "layouts").strip().splitlines())


def test_cpp_members(assert_recorded):
    """Programs may initialise a struct's members by name or in order."""
    lines = []
    for header in sorted((ROOT / "include/hone").glob("*.h")):
        text = without_comments(header)
        if "namespace hone" not in text:
            continue
        for name, body in re.findall(r"(?:struct|enum class) (\w+)[^;{]*\{((?:[^{}]|\{[^{}]*\})*)\};", text):
            members = re.split(r";" if ";" in body else ",", re.sub(r"struct \w+ \{.*\};", "", body))
            lines += [f"{name} {at}: {' '.join(member.split())}" for at, member in enumerate(members) if member.strip()]
    assert_recorded("cpp_members.txt", lines)


def exported(prefix, library):
    symbols = output_of("nm", "-DC", "--defined-only", "--format=just-symbols", next(prefix.glob(f"lib*/{library}")))
    symbols = re.sub(r"std::__cxx11::basic_string<char, [^<]*<char>, [^<]*<char> >", "std::string", symbols)
    return set(symbols.splitlines())


def test_exported_symbols(assert_recorded, prefix):
    whole, runtime = exported(prefix, "libhone.so"), exported(prefix, "libhone_runtime.so")
    assert runtime < whole
    lines = [f"{'runtime' if name in runtime else 'hone'}: {name}" for name in sorted(whole)]
    assert_recorded(
        "symbols.txt", lines + [f"text: {name}" for name in sorted(exported(prefix, "libhone_text.so") - whole)]
    )


def python_names(name, value):
    if inspect.isfunction(value):
        for at, parameter in enumerate(inspect.signature(value).parameters.values()):
            place = at if parameter.kind <= parameter.POSITIONAL_OR_KEYWORD else "keyword"
            yield f"{name} {place}: {parameter.replace(annotation=parameter.empty)}"
    yield name
    if inspect.isclass(value) or inspect.ismodule(value):
        for key, member in vars(value).items():
            is_own = getattr(member, "__module__", "") == (
                value.__name__ if inspect.ismodule(value) else value.__module__
            )
            if is_own and (key in ("__init__", "__call__") or not key.startswith("_")):
                yield from python_names(f"{name}.{key}", member)


def test_python_names(assert_recorded):
    public = {name: getattr(hone, name) for name in hone.__all__} | {
        "SignatureRunner": hone.interpreter.SignatureRunner
    }
    assert_recorded("python.txt", sorted(line for item in public.items() for line in python_names(*item)))


def test_commands_and_flags(assert_recorded, one, one_prefix):
    """The options of ONE's commands are also the keys of their config sections."""
    subcommands = re.findall(r"^  ([a-z]+)  ", succeeded(one("hone --help")), re.M)
    lines = []
    for command in [
        *sorted(path.name for path in (one_prefix / "bin").glob("one[-c]*")),
        *(f"hone {name}" for name in subcommands),
    ]:
        text = succeeded(one(f"{command} --help"))
        assert "Example" in text, command
        flags = {flag for found in re.findall(r"^  (-\S+)", text, re.M) for flag in re.findall(r"--?\w[\w-]*", found)}
        lines += [f"{command} {flag}" for flag in sorted(flags)]
    assert_recorded("flags.txt", lines)


@pytest.mark.parametrize(
    "path", sorted(STORED.glob("*/models/*")), ids=lambda path: f"{path.parents[1].name}-{path.name}"
)
def test_a_stored_model_gives_its_answers(path, hone_cli, tmp_path):
    release = path.parents[1]
    succeeded(hone_cli("run", path, "--input", release / "input.npy", "--output-dir", tmp_path))
    assert_agree([np.load(result) for result in tmp_path.iterdir()], [np.load(release / "answers.npz")[path.name]])


@pytest.mark.parametrize(
    "path", sorted(STORED.glob("*/language/*.tflite")), ids=lambda path: f"{path.parents[1].name}-{path.name}"
)
def test_a_stored_language_model_gives_its_answers(path):
    model, answers = hone.LanguageModel(path), np.load(path.with_suffix(".npz"))
    ids = model.encode_chat([{"role": "user", "content": str(answers["text"])}])
    assert (ids, model.context_length) == (list(answers["ids"]), answers["context_length"])
    assert_agree([model.feed(ids)], [answers["logits"]], 3e-2)


@pytest.mark.parametrize("path", sorted(STORED.glob("*/metadata/*.tflite")), ids=lambda path: path.parents[1].name)
def test_stored_metadata_gives_the_scaling_and_the_labels(path, hone_cli):
    printed = succeeded(hone_cli("run", path, "--input", path.with_suffix(".ppm")))
    assert printed == path.with_suffix(".txt").read_text()


@pytest.mark.parametrize("config", sorted(STORED.glob("*/*.cfg")), ids=lambda path: f"{path.parent.name}-{path.name}")
def test_a_stored_config_builds(config, one, tmp_path):
    (tmp_path / "stored").symlink_to(config.parent)
    succeeded(one("onecc -C", config))
    assert (tmp_path / "firmware/model.c").exists()
    assert (tmp_path / "packages/int8/metadata/MANIFEST").exists()
