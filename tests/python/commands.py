"""What every command promises of its success and its failure."""

import subprocess

from nets import Net


def succeeded(result):
    assert result.returncode == 0, result.stderr
    return result.stdout


def output_of(*command):
    result = subprocess.run(command, capture_output=True, text=True)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


def assert_error(result, *parts):
    """A negative status would be a crash."""
    assert result.returncode in (1, 2), result.stdout + result.stderr
    message = result.stderr[result.stderr.index("error: ") :]
    for part in parts:
        assert str(part) in message


def write(path, content):
    path.write_bytes(content)
    return path


def echo_model(path, *inputs):
    """Its outputs are its inputs, each given by the arguments of Net.input(), so they show what a command fed it."""
    net = Net()
    return write(path, net.finish(*[net.input(*arguments) for arguments in inputs]))
