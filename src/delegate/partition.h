#pragma once

#include <memory>
#include <string>
#include <vector>

#include "delegate/claim.h"
#include "delegate/fallback.h"
#include "runtime/program.h"

namespace hone::delegate {

/// The nodes that LiteRT has replaced with one of the delegate's: a program that runs in LiteRT's buffers.
class Partition {
 public:
  /// Takes the backends, threads and precision of `session`.
  Partition(const SourceGraph& source, const Claim& claim, const litert::NodeGroup& group, Session session);

  /// For the present input shapes. Sizes the outputs.
  void prepare(litert::Context& context);
  void run(litert::Context& context);
  /// Gives back the memory that it has hidden, which only LiteRT can free.
  void restore_empty_outputs(litert::Context& context) noexcept;

 private:
  void compute(litert::Context& context);
  void hide_empty_outputs(litert::Context& context);
  bool fits_inputs(const litert::Context& context) const;
  void compile(litert::Context& context);
  void size_outputs(litert::Context& context);
  void run_program(litert::Context& context);
  void fall_back(litert::Context& context, const Error& error);
  void try_fallback(litert::Context& context, void (Fallback::*step)(litert::Context&));
  std::string with_litert_numbers(std::string message) const;

  Session session_;
  /// A mere part goes to a device only where that pays for the copies.
  bool is_whole_graph_;
  /// LiteRT's numbers for the nodes, inputs and outputs of the session's graph.
  std::vector<NodeId> nodes_;
  std::vector<TensorId> inputs_;
  std::vector<TensorId> outputs_;
  std::unique_ptr<Fallback> fallback_;

  Shapes input_shapes_;
  /// Null before the first prepare(), and while the fallback does the work.
  std::unique_ptr<Program> program_;
  /// Some size in the program depends on data.
  bool varies_ = false;
  /// Why the fallback does the work.
  std::string failure_;
  bool has_warned_ = false;
  std::vector<std::pair<TensorId, std::byte*>> hidden_;
};

}  // namespace hone::delegate
