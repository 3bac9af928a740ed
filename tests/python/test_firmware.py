"""Published models as firmware for a Cortex-M4, in QEMU."""

import pytest

from firmware import CORTEX_M4, assert_like_host, flash_bytes, generate, measure, random_runs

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
