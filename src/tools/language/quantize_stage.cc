#include "tools/language/quantize_stage.h"

#include <algorithm>

#include "api/model_access.h"
#include "formats/flat/flat.h"
#include "formats/language/vocabulary.h"
#include "formats/model_file.h"
#include "passes/lowering.h"
#include "quantize/language/quantize_decoder.h"
#include "tools/language/perplexity.h"

namespace hone::tools {
namespace {

using language::Windows;

/// More text costs time in proportion, and gains little.
constexpr std::size_t kMostCalibrationWindows = 16;
constexpr std::size_t kCheckedWindows = 2;
/// In nats. Four bits cost a small model about 0.1.
constexpr double kRuinousDivergence = 1;

bool has_tokenizer(const Module& module) {
  return std::ranges::count(module.metadata, kTokenizerMetadata, &Metadata::name) > 0;
}

/// Spread evenly over the text.
Windows some_of(const Windows& all, std::size_t count) {
  count = std::min(count, all.size());
  Windows some;
  for (std::size_t index = 0; index < count; ++index) some.push_back(all[index * all.size() / count]);
  return some;
}

Windows windows_for(const Stage& stage, const Module& module, const QuantizeOptions& options) {
  const auto tokenizer = [&] { return in_module(module, [&] { return Tokenizer(ModelAccess::wrap(module)); }); };
  if (!stage.data.arguments.empty()) {
    return open_input([&] {
      require(stage.data.arguments.size() == 1, "a language model takes one file of text as its data");
      const std::size_t size =
          std::min<std::size_t>(language::kWindowTokens, context_length_of(module).value_or(kMaxElements));
      return some_of(read_windows(stage.data.arguments[0], tokenizer(), size),
                     kMostCalibrationWindows + kCheckedWindows);
    });
  }
  return language::sampled_windows(module, first_token_of(module), options);
}

}  // namespace

bool is_language_stage(const Stage& stage, const Module& module) {
  if (!stage.quantization || !language::takes_decoder_scheme(module, *stage.quantization)) return false;
  const std::vector<std::string>& data = stage.data.arguments;
  const bool is_text =
      data.size() == 1 && std::filesystem::path(data[0]).extension() == ".txt" && has_tokenizer(module);
  return data.empty() || is_text || language::takes_decoder_scheme(module, {});
}

Bytes quantize_language_model(const Stage& stage, const Module& module, const EngineOptions& engine, const Host& host,
                              QuantizationReport& report) {
  QuantizeOptions options = stage.quantization.value_or(QuantizeOptions());
  options.threads = engine.threads;
  options.progress = host.progress;
  in_module(module, [&] {
    language::check_decoder_options(options);
    require(stage.report.page.empty() && stage.quant_config.empty(),
            "a language model takes no --report and no --quant-config");
  });
  Windows windows = windows_for(stage, module, options);
  // The check is on text that calibration has not seen, unless there is only one window.
  const std::size_t checked = std::clamp<std::size_t>(windows.size() / 8, 1, kCheckedWindows);
  const Windows held_out(windows.end() - static_cast<std::ptrdiff_t>(checked), windows.end());
  windows.resize(language::is_calibrated(options) ? std::max<std::size_t>(windows.size() - checked, 1) : 0);

  report.is_drawn = stage.data.arguments.empty();
  report.settings = options.weight_type == DataType::kInt4 ? "blockwise int4 weights" : "int8 weights";
  if (!windows.empty())
    report.settings += fmt::format(", calibrated on {} tokens{}", windows.size() * windows[0].size(),
                                   report.is_drawn ? " of its own text" : "");
  const language::QuantizedDecoder quantized = language::quantize_decoder(module, windows, options);
  for (const std::string& warning : quantized.warnings) host.warn(report.warnings.emplace_back(warning));
  const Format format = format_for(stage.output);
  Bytes file = in_module(module, [&] {
    return write_flat(lowered_for({format, stage.target}, quantized.module), format);
  });

  Module written = load_module(file);
  written.source = stage.output.string();
  report.operators = written.main().nodes.size();
  const std::array models = {ModelAccess::wrap(module), ModelAccess::wrap(std::move(written))};
  const TextEvaluation scores = score_windows(models, held_out, engine, host);
  report.text = {scores.tokens, scores.models[0].perplexity, scores.models[1].perplexity,
                 scores.models[1].agreement.value_or(0), scores.models[1].divergence.value_or(0)};
  require(!stage.check || report.text->divergence < kRuinousDivergence,
          "{}: quantising has ruined its answers\n{}  Nothing was written. Try --weights int8; --no-check writes the "
          "model all the same",
          report.input, format_text_check(report));
  return file;
}

std::string format_text_check(const QuantizationReport& report) {
  if (!report.text) return "";
  const QuantizationReport::Text& text = *report.text;
  // Of a rounded model's own text, the perplexities would flatter the rounding.
  const std::string perplexity =
      report.is_drawn ? "" : fmt::format("  perplexity {:.2f} (was {:.2f})\n", text.perplexity, text.perplexity_before);
  return fmt::format("  next token {:.1f}% the same, divergence {:.4f}, on {}\n{}", 100 * text.agreement,
                     text.divergence, count_of(text.tokens, "token"), perplexity);
}

}  // namespace hone::tools
