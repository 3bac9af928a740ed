"""Endless loops, Ctrl-C, disks that fail and long lives: nothing is lost, left behind or leaked."""

import os
import resource
import signal
import subprocess
import sys
import threading
from pathlib import Path

import numpy as np
import pytest
from ai_edge_litert import schema_py_generated as schema

import hone
from commands import assert_error, succeeded, write
from nets import Net
from onnx_nets import OnnxNet
from oracles import run
from programs import Program


def loop_while_positive():
    net = Program()
    condition, body = net.subgraph(), net.subgraph()
    is_positive = condition.op("GREATER", [condition.input([1]), condition.constant([0])], (np.bool_, None))
    options = schema.WhileOptionsT(condition.returns(is_positive), body.returns(body.op("ABS", [body.input([1])])))
    return net.finish(*net.node("WHILE", [net.input([1])], [net.tensor([1])], options))


def layer():
    """Its file has 16 KiB."""
    net = Net()
    return net.finish(net.dense(net.input([1, 64]), np.random.default_rng(0).normal(size=(64, 64)), np.zeros(64)))


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


def test_another_thread_cancels_an_endless_loop_and_the_next_run_works():
    interpreter, ended = hone.Interpreter(model_content=loop_while_positive()), threading.Event()

    def keep_cancelling():
        while not ended.wait(0.01):
            interpreter.cancel()

    (canceller := threading.Thread(target=keep_cancelling)).start()
    try:
        with pytest.raises(RuntimeError, match="the run was cancelled"):
            run(interpreter, [[1]])
    finally:
        ended.set()
        canceller.join()
    interpreter.cancel()
    assert run(interpreter, [[-2]])[0].tolist() == [-2]


def interrupt_when_busy(command, folder):
    """Sends Ctrl-C once the process has worked for half a second."""
    process = subprocess.Popen(
        command,
        cwd=folder,
        stderr=subprocess.PIPE,
        text=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    )

    def seconds():
        return int(Path(f"/proc/{process.pid}/stat").read_text().split()[13]) / os.sysconf("SC_CLK_TCK")

    try:
        if command[0] == sys.executable:
            assert process.stderr.readline() == "ready\n"
        start = seconds()
        while seconds() < start + 0.5:
            with pytest.raises(subprocess.TimeoutExpired):
                process.wait(0.05)
        process.send_signal(signal.SIGINT)
        return process.wait(60), process.stderr.read()
    finally:
        process.kill()


@pytest.fixture
def endless(tmp_path):
    write(tmp_path / "loop.tflite", loop_while_positive())
    write(tmp_path / "out.tflite", b"earlier")
    np.save(tmp_path / "one.npy", np.float32([1]))
    return tmp_path


@pytest.mark.parametrize(
    "line", ["run loop.tflite --input one.npy --output-dir .", "quantize loop.tflite out.tflite --data one.npy"]
)
def test_ctrl_c_ends_a_command_and_leaves_no_file(hone_cli, endless, line):
    before = contents(endless)
    assert interrupt_when_busy([hone_cli("--version").args[0], *line.split()], endless)[0] == -signal.SIGINT
    assert contents(endless) == before


@pytest.mark.parametrize(
    "call",
    [
        "i = hone.Interpreter('loop.tflite'); i.allocate_tensors(); i.set_tensor(0, one); i.invoke()",
        "hone.convert('loop.tflite', 'out.tflite', data=[one])",
        "hone.quantize('loop.tflite', 'out.tflite', [one], check=False)",
    ],
    ids=["run", "check", "calibration"],
)
def test_ctrl_c_raises_keyboard_interrupt_in_python(endless, call, monkeypatch):
    monkeypatch.setenv("TMPDIR", str(endless))
    before = contents(endless)
    script = f"import sys, hone, numpy; one = numpy.load('one.npy'); print('ready', file=sys.stderr); {call}"
    assert interrupt_when_busy([sys.executable, "-c", script], endless)[1].endswith("KeyboardInterrupt\n")
    assert contents(endless) == before


@pytest.fixture
def folder(tmp_path):
    write(tmp_path / "in.tflite", layer())
    write(tmp_path / "out.tflite", b"earlier")
    return tmp_path


def has_unnamed_files(folder):
    try:
        os.close(os.open(folder, os.O_TMPFILE | os.O_WRONLY))
    except OSError:
        return False
    return True


@pytest.mark.parametrize("output", ["out.tflite", "new.tflite", "in.tflite"])
@pytest.mark.parametrize("is_killed", [False, True], ids=["full disk", "kill"])
def test_a_write_that_stops_halfway_loses_nothing(hone_cli, folder, output, is_killed):
    def limit_files():
        """Past the limit, a write fails as on a full disk, or the signal kills the process."""
        resource.setrlimit(resource.RLIMIT_FSIZE, (4096, 4096))
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        signal.signal(signal.SIGXFSZ, signal.SIG_DFL if is_killed else signal.SIG_IGN)

    before = contents(folder)
    result = hone_cli("convert", "in.tflite", output, cwd=folder, preexec_fn=limit_files)
    if is_killed:
        assert result.returncode == -signal.SIGXFSZ
    else:
        assert_error(result, f"{output}: cannot write: File too large")
    after = contents(folder)
    assert after.items() >= before.items()
    assert after == before or (is_killed and not has_unnamed_files(folder))


def test_an_unwritable_folder_is_named(hone_cli, folder):
    before = contents(folder)
    folder.chmod(0o555)
    as_anyone = ["setpriv", "--bounding-set=-dac_override"] if os.geteuid() == 0 else []
    command = [*as_anyone, hone_cli("--version").args[0], "convert", "in.tflite", "out.tflite"]
    result = subprocess.run(command, cwd=folder, capture_output=True, text=True)
    assert_error(result, "out.tflite: cannot write: Permission denied")
    assert contents(folder) == before


@pytest.mark.parametrize("command", ["convert", "quantize"])
@pytest.mark.parametrize("output", ["in.tflite", "link.tflite"])
def test_a_model_may_be_written_over_itself(hone_cli, folder, command, output):
    (folder / "link.tflite").symlink_to("in.tflite")
    (folder / "in.tflite").chmod(0o640)
    succeeded(hone_cli(command, "in.tflite", "out.tflite", cwd=folder))
    succeeded(hone_cli(command, "in.tflite", output, cwd=folder))
    assert len(set(contents(folder).values())) == 1
    assert (folder / "link.tflite").is_symlink()
    assert (folder / "in.tflite").stat().st_mode & 0o777 == 0o640


def holdings():
    """Resident bytes, mappings, open files and threads."""
    own = Path("/proc/self")
    pages = int((own / "statm").read_text().split()[1])
    counts = [len((own / "maps").read_text().splitlines()), *(len(os.listdir(own / name)) for name in ("fd", "task"))]  # noqa: PTH208
    return np.array([pages * resource.getpagesize(), *counts])


def assert_no_growth(work, count):
    for turn in range(count // 10):
        work(turn)
    before = holdings()
    for turn in range(count):
        work(turn)
    assert (holdings() - before <= [1 << 20, 8, 0, 0]).all(), (before, holdings())


def test_100_000_runs_do_not_grow_memory():
    net = Program()
    grow = lambda body, x: [body.op("CONCATENATION", [x, x], axis=0)]  # noqa: E731
    _, doubled = net.loop([net.input([1], np.int32), net.input([2])], [[1], [2]], grow)
    interpreter = hone.Interpreter(model_content=net.finish(net.op("TANH", [doubled])))
    interpreter.allocate_tensors()

    def work(turn):
        # Now and then the sizes change, and the plans are made anew.
        interpreter.set_tensor(0, np.int32([2 if turn % 20 == 0 else 1]))
        interpreter.invoke()

    assert_no_growth(work, 100_000)


@pytest.mark.parametrize("suffix", [".tflite", ".onnx"])
def test_1000_loads_do_not_grow_memory(tmp_path, suffix):
    net = OnnxNet()
    onnx = net.model(net.Relu(net.MatMul(net.input("x", [1, 64]), np.ones((64, 64)))))
    path = write(tmp_path / f"model{suffix}", layer() if suffix == ".tflite" else onnx.SerializeToString())
    assert_no_growth(lambda _: run(hone.Interpreter(path, num_threads=2), [np.ones((1, 64))]), 1000)
