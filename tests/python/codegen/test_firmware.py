"""Published models as firmware for a Cortex-M4, in QEMU."""

import numpy as np
import pytest

import hone
from commands import config_text, output_of, succeeded
from firmware import BOARD, CORTEX_M4, Generated, assert_like_host, flash_bytes, generate, measure, random_runs
from oracles import run

MOST_RAM = {"wake_words_96_int8": 40_000, "resnet8_cifar_int8": 28_000, "keywords_int8": 12_000}
CONVOLUTIONAL = [*MOST_RAM, "person_detect_int8", "micro_speech_int8", "streaming_wake_word_int8"]
OTHERS = ["anomaly_int8", "keyword_svdf_int8", "mnist_lstm_int8", "resnet8_cifar_f32"]
MOST_STACK = 1024


@pytest.fixture
def published(shared, hone_cli, tmp_path):
    def make(name, prefix="model"):
        content = (shared / f"models/tflite/{name}.tflite").read_bytes()
        runs = random_runs(content, 30 if "streaming" in name or "svdf" in name else 2)
        return generate(hone_cli, tmp_path, content, runs, prefix=prefix)

    return make


@pytest.mark.parametrize("name", CONVOLUTIONAL + OTHERS)
def test_firmware_gives_the_hosts_answers_within_its_memory(name, published):
    model = published(name)
    instructions, stack = measure(model)
    assert 0 < stack <= MOST_STACK
    assert model.report["ram_bytes"] <= MOST_RAM.get(name, 100_000)
    assert model.report["flash_bytes"] == pytest.approx(flash_bytes(model), rel=0.05)
    if name in CONVOLUTIONAL:
        assert 0 < instructions <= measure(model, "-DHONE_PORTABLE")[0] / 2


def test_two_models_link_into_one_firmware(published):
    assert_like_host([published("keywords_int8", "first"), published("micro_speech_int8", "second")], CORTEX_M4)


def test_core_without_dsp_or_unaligned_loads(published):
    flags = ["arm-none-eabi-gcc", "-mcpu=cortex-m0", "-Os"]
    assert_like_host([published("keywords_int8")], flags)


@pytest.mark.parametrize("name", ["blazeface_f16", "denoise_lstm_f32", "mobilenet_v1_025_128_uint8"])
def test_larger_models_on_the_host(name, published):
    assert_like_host([published(name)], ["gcc", "-O1"], tolerance=5e-4)


def test_one_config_takes_a_float_model_to_a_package_and_to_firmware(shared, one, hone_cli, tmp_path):
    def paths(source, target, **keys):
        return {"input_path": source, "output_path": target, **keys}

    data = shared / "data"
    stages = {
        "one-import-tflite": paths(shared / "models/tflite/resnet8_cifar_f32.tflite", "cifar.circle"),
        "one-optimize": paths("cifar.circle", "fused.circle", O1="True"),
        "one-quantize": paths(
            "fused.circle",
            "int8.circle",
            input_data=data / "cifar10_calibration.npy",
            quantized_dtype="int8",
            granularity="channel",
        ),
        "one-pack": paths("int8.circle", "packages"),
        "one-codegen": {"backend": "c", "command": "-o firmware int8.circle --max-ram 28000"},
    }
    (tmp_path / "cifar.cfg").write_text(config_text(stages))
    succeeded(one("onecc -C cifar.cfg"))

    quantised = hone.Interpreter(model_path=tmp_path / "int8.circle")
    scale, zero_point = quantised.get_input_details()[0]["quantization"]
    pictures, labels = (np.load(data / f"cifar10_{name}.npy")[::20] for name in ("test", "test_labels"))
    samples = np.clip(np.round(pictures / scale) + zero_point, -128, 127).astype(np.int8)
    scores = [run(quantised, [sample[None]])[0] for sample in samples]
    np.save(tmp_path / "first.npy", samples[:1])
    succeeded(hone_cli("run", "packages/int8", "--input", "first.npy", "--output-dir", "results", cwd=tmp_path))
    np.testing.assert_array_equal(np.load(next((tmp_path / "results").iterdir())), scores[0])

    samples.tofile(tmp_path / "firmware/samples.bin")
    classes = list(map(int, output_of(BOARD / "run", tmp_path / "firmware").split()))
    assert classes == [row.argmax() for row in scores]
    assert np.mean(classes == labels) >= 0.65
    assert_like_host([Generated(tmp_path / "firmware", "model", {}, [[x] for x in samples], scores)], CORTEX_M4)
