#include "tools/given_inputs.h"

#include <algorithm>

#include "formats/samples/image_file.h"
#include "tools/data/input_files.h"
#include "tools/data/load_input.h"
#include "tools/data/pixel_inputs.h"
#include "tools/text/console.h"

namespace hone::tools {

Sample load_inputs(const Module& module, const std::vector<std::string>& arguments, const ImageOptions& images) {
  const std::vector<std::filesystem::path> files = match_input_files(module, arguments);
  require(!images.is_given() || std::ranges::any_of(files, is_image_file),
          "--mean, --std, --bgr and resizing are for images, and no input is one");
  Sample inputs;
  for (const std::filesystem::path& file : files) {
    inputs.push_back(load_input(file, input_form(module, 0, inputs.size()), images));
    if (const std::string warning = sample_rate_warning(file); !warning.empty()) print_warning(warning);
  }
  return inputs;
}

EngineOptions shaped_for(const Sample& inputs, EngineOptions options) {
  for (const Tensor& input : inputs) options.input_shapes.push_back(input.shape);
  return options;
}

void fill_inputs(Runner& runner, const Sample& inputs) {
  for (std::size_t position = 0; position < inputs.size(); ++position)
    std::ranges::copy(inputs[position].data.view(), runner.input_data(position).begin());
}

}  // namespace hone::tools
