// Models in and out of files, whatever their format. Errors start with the path.
#pragma once

#include <filesystem>

#include "base/bytes.h"
#include "graph/module.h"
#include "hone/model.h"

namespace hone {

/// Reads a model, checks its nodes and infers its shapes: what every later phase expects.
Module load_module(const std::filesystem::path& path);
Module load_module(const Bytes& file);

/// The format that an output's extension names, in either letter case. Fails on any other.
Format format_for(const std::filesystem::path& path);

/// Writes atomically, and returns the size of the file.
std::size_t save_module(const Module& module, const std::filesystem::path& path);

}  // namespace hone
