// Prints the best class for a raw input file:  classify MODEL INPUT
// The model has one input, and its first output holds float scores.

#include <hone/engine.h>

#include <algorithm>
#include <fstream>
#include <iostream>
#include <vector>

int main(int argc, char** argv) {
  if (argc != 3) return 2;
  try {
    hone::Engine engine(hone::Model::load(argv[1]), {.threads = 2});
    std::vector<float> scores(engine.output(0).size() / sizeof(float));
    engine.bind_output(0, std::as_writable_bytes(std::span(scores)));

    const std::span<std::byte> input = engine.input(0);
    if (!std::ifstream(argv[2], std::ios::binary).read(reinterpret_cast<char*>(input.data()), std::ssize(input))) {
      throw hone::Error(std::string(argv[2]) + ": too short for the model's input");
    }
    engine.run();
    std::cout << engine.outputs()[0].name << ": " << std::ranges::max_element(scores) - scores.begin() << '\n';
  } catch (const hone::Error& error) {
    std::cerr << "error: " << error.what() << '\n';
    return 1;
  }
}
