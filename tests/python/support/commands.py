"""What every command promises of its success and its failure."""

import subprocess

from nets import Net


def run_command(*words, **options):
    return subprocess.run(
        list(map(str, words)), capture_output=True, text=True, errors="replace", timeout=600, **options
    )


def config_text(stages, switches="", **sections):
    """Switches on the stages, each of which is a name and its keys."""
    text = f"[onecc]\n{switches}\n" + "".join(f"{stage}=True\n" for stage in stages)
    for name, keys in (stages | sections).items():
        text += f"[{name}]\n" + "".join(f"{key}={value}\n" for key, value in keys.items())
    return text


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
