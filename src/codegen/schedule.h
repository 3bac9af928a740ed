// The order in which the rows of all layers are computed.
#pragma once

#include <cstddef>
#include <vector>

#include "codegen/layer.h"

namespace hone::codegen {

/// Some rows of a layer.
struct Task {
  int layer;
  Interval rows;
  /// Those that it reads or writes.
  std::vector<int> pieces;
  std::size_t scratch_bytes = 0;
  /// The tasks that must run before it, and those that wait for it.
  std::vector<int> awaited;
  std::vector<int> followers;
};

/// Bytes of a buffer that come to life, and die, together.
struct Piece {
  std::size_t offset;
  std::size_t size;
  bool is_given = false;
  bool is_kept = false;
};

/// The memory of a tensor, and of those that share it.
struct Buffer {
  TensorId owner;
  Interval pieces;
  bool is_output = false;
  /// Whether each piece is a row that may lie anywhere.
  bool may_scatter = false;
};

/// The work of a model in tasks, and its memory in pieces: a row each, or else a whole layer and a whole tensor.
class TaskGraph {
 public:
  TaskGraph(const Lowered& lowered, bool by_rows);

  /// Orders of the tasks that are worth placing, from the one with the fewest bytes alive at once.
  std::vector<std::vector<int>> schedules() const;
  /// The most bytes that are alive at once.
  std::size_t peak(const std::vector<int>& order) const;

  std::vector<Task> tasks;
  std::vector<Piece> pieces;
  std::vector<Buffer> buffers;

 private:
  struct Policy {
    /// By layer: whether all its rows are done before any later layer begins.
    std::vector<bool> is_cut;
    bool takes_last_input_first = false;
  };

  void make_buffers(const Lowered& lowered, bool by_rows);
  Interval pieces_of(const Lowered& lowered, const Access& access, Interval rows) const;
  std::vector<int> order_by(const Policy& policy) const;

  int layer_count_;
  /// By layer: whether none waits for it.
  std::vector<bool> is_last_;
  /// By owner; -1 for none.
  std::vector<int> buffer_numbers_;
  /// By piece, the tasks that touch it.
  std::vector<int> touches_;
};

}  // namespace hone::codegen
